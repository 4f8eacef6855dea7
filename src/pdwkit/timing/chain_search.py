"""A Viterbi search for the real pulses, and for the number of intervals between each two.

An interval is expected anywhere in the usual range (jitter), or near a prediction: the interval
before it (dwells, slow waves), or the one a period away (fast waves).
"""

import math

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.jit import kernel
from pdwkit.timing.alignment import BREAK_ODDS, MAX_SKIPPED, Alignments, Trellis

# A count is doubtful if the next best is at least this likely beside it.
_DOUBT = 0.05
_MAX_COUNT = 200
# A count that puts each interval this far from the centre needs a prediction to speak for it.
_FAR_REACHES = 4.0
_NO_FORECAST = np.empty((0, 0))

GUESS = np.dtype(
    [
        (name, float)
        for name in ("centre_us", "reach_us", "tail", "change_us", "follow", "lost", "false")
    ]
)
"""What to expect of a train's intervals as transmitted, and its shares of lost and false pulses.

Intervals lie evenly within `reach_us` of `centre_us`, but for a `tail` share that are spread more
widely. A `follow` share are within about `change_us` of their prediction.
"""
Guesses = NDArray[np.void]


def search(
    best: Alignments,
    guesses: Guesses,
    chosen: BoolArray | None = None,
    paths: int = 1,
    forecast_us: FloatArray = _NO_FORECAST,
) -> None:
    """Improve the chosen trains, or all, keeping the best few `paths` to each pulse.

    Row i of `forecast_us`, if given, has the predicted time from pulse i to each of the next few.
    """
    which = np.arange(len(guesses)) if chosen is None else chosen.nonzero()[0]
    if not len(which):
        return
    rows, trellis = best.rows, Trellis.blank(len(best.toa_us), paths)
    openings = np.minimum(rows.starts + np.arange(MAX_SKIPPED + 1)[:, None], rows.lasts - 1)
    trellis.scores[openings, 0] = 0.0
    latest_us = guesses["centre_us"].repeat(paths * rows.sizes)
    table = guesses.view(np.float64).reshape(len(guesses), -1)
    _extend(which, rows.edges, best.toa_us, forecast_us, table, latest_us, *trellis.flat())
    false_cost = np.log(guesses["false"] / guesses["centre_us"])
    best.adopt(which, trellis, 0, (false_cost * (rows.sizes - 1))[which])


@kernel
def _extend(
    which: IntArray,
    edges: IntArray,
    toa_us: FloatArray,
    forecast_us: FloatArray,
    guesses: FloatArray,
    latest_us: FloatArray,
    scores: FloatArray,
    back: IntArray,
    counts: IntArray,
    doubtful: BoolArray,
) -> None:
    """Fill in the best paths to each pulse, each with its latest interval."""
    paths = len(scores) // len(toa_us)
    for row in which:
        centre_us, reach_us, tail, change_us, follow, lost, false = guesses[row]
        rarity, log_lost = centre_us / false, math.log(lost)
        # The more slowly intervals change, the less their sums average out.
        alike = 1 - 1.7 * change_us / reach_us if follow and 1.7 * change_us < reach_us else 0.0
        # No link but a break can add more than this to a score.
        most = (1 - lost) * (0.64 * (1 - follow) / reach_us + 0.32 * follow / change_us)
        most_gain = math.log(most * rarity)
        far_us = np.inf if len(forecast_us) else _FAR_REACHES * reach_us
        for i in range(edges[row] + 1, edges[row + 1]):
            worst, j = -np.inf, i - 1
            for before in range(i * paths - 1, edges[row] * paths - 1, -1):
                j -= before < j * paths
                if i - j > MAX_SKIPPED + 1:
                    break
                base, link_us = scores[before], toa_us[i] - toa_us[j]
                if base == -np.inf or (base + most_gain < worst and most * link_us > BREAK_ODDS):
                    continue
                usual = int(link_us / centre_us)
                followed = int(link_us / latest_us[before] + 0.5)
                if len(forecast_us):
                    longer = link_us > forecast_us[j, 0] * (usual + 1.5)
                    followed = usual + 2 if longer else usual - 1
                best, second = 0.0, 0.0
                for choice in range(4):
                    count = usual + choice - 1 if choice else followed
                    far = abs(link_us - count * centre_us) > count * far_us
                    if choice == 3:
                        count, density = 0, BREAK_ODDS / link_us
                    elif (
                        (choice > 0) & (far | (count == followed))
                        | (count < 1)
                        | (count > _MAX_COUNT)
                    ):
                        continue
                    else:
                        width_us = reach_us * math.sqrt(count + count * (count - 1) * alike)
                        z = ((link_us - count * centre_us) / width_us) ** 2
                        density = 0.64 / (1 + z / 3) ** 5  # nearly normal, with the same variance
                        if count == 1:
                            density = tail * density + (1 - tail) * (0.5 if z <= 1 else 0.0)
                        density *= (1 - follow) / width_us
                        if count <= forecast_us.shape[1]:
                            width_us = 2 * change_us * math.sqrt(count)
                            z = (link_us - forecast_us[j, count - 1]) / width_us
                        else:
                            steps = count + (counts[before] if counts[before] else 1)
                            width_us = change_us * math.sqrt(count) * steps
                            z = (link_us - count * latest_us[before]) / width_us
                        density += follow * 0.637 / width_us / (1 + z * z) ** 2
                        missed = lost if count < 3 else math.exp((count - 1) * log_lost)
                        density *= (1 - lost) * (missed if count > 1 else 1.0)
                        if density > best:
                            best, second = density, best
                        elif density > second:
                            second = density
                    if density < (1e-3 if paths > 1 else 1.0) * best:
                        continue
                    score = base + math.log(density * rarity)
                    interval_us = link_us / count if count else link_us
                    # A path that ends in the same interval as another replaces it; else the worst.
                    slot = i * paths
                    for other in range(i * paths, (i + 1) * paths):
                        if scores[other] > -np.inf and latest_us[other] == interval_us:
                            slot = other
                            break
                        if scores[other] < scores[slot]:
                            slot = other
                    if score > scores[slot]:
                        scores[slot], back[slot], counts[slot] = score, slot - before, count
                        latest_us[slot] = interval_us
                worst = np.inf
                for slot in range(i * paths, (i + 1) * paths):
                    worst = scores[slot] if scores[slot] < worst else worst
                    if back[slot] == slot - before:
                        doubtful[slot] = second > _DOUBT * best
