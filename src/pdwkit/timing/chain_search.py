"""A Viterbi search for the real pulses, and for the number of intervals between each two.

An interval is expected anywhere in the usual range (jitter), or near a prediction: the interval
before it (dwells, slow waves), or the one a period away (fast waves).
"""

import math
from typing import NamedTuple

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.jit import kernel
from pdwkit.timing.alignment import BREAK_ODDS, MAX_SKIPPED, Alignment, trace_back

# A count is doubtful if the next best is at least this likely beside it.
_DOUBT = 0.05
_MAX_COUNT = 200
_NO_FORECAST = np.empty((0, 0))


class Guess(NamedTuple):
    """What to expect of the intervals as transmitted, and the shares of lost and false pulses.

    Intervals lie evenly within `reach_us` of `centre_us`, but for a `tail` share that are spread
    more widely. A `follow` share are within about `change_us` of their prediction.
    """

    centre_us: float
    reach_us: float
    tail: float
    change_us: float
    follow: float
    lost: float
    false: float


def search(
    toa_us: FloatArray, guess: Guess, paths: int = 1, forecast_us: FloatArray = _NO_FORECAST
) -> Alignment:
    """Return the likeliest alignment, keeping the best few `paths` to each pulse.

    Row i of `forecast_us`, if given, has the predicted time from pulse i to each of the next few.
    """
    size = len(toa_us)
    scores, latest_us = np.full(size * paths, -np.inf), np.full(size * paths, guess.centre_us)
    came_from, counts = np.full(size * paths, -1), np.zeros(size * paths, np.int64)
    doubtful = np.zeros(size * paths, np.bool_)
    false_cost = math.log(guess.false / guess.centre_us)
    first = np.arange(min(MAX_SKIPPED + 1, size - 1))
    scores[first * paths] = first * false_cost
    _extend(toa_us, forecast_us, np.array(guess), scores, latest_us, came_from, counts, doubtful)
    scores += false_cost * (size - 1 - np.arange(size * paths) // paths)
    scores[came_from < 0] = -np.inf
    last = int(np.argmax(scores))
    path = trace_back(came_from, last)
    kept, links = path // paths, path[1:]
    return Alignment(size, kept, toa_us[kept], counts[links], doubtful[links], float(scores[last]))


@kernel
def _extend(
    toa_us: FloatArray,
    forecast_us: FloatArray,
    guess: FloatArray,
    scores: FloatArray,
    latest_us: FloatArray,
    came_from: IntArray,
    counts: IntArray,
    doubtful: BoolArray,
) -> None:
    """Fill in the best paths to each pulse, each with its latest interval."""
    centre_us, reach_us, tail, change_us = guess[0], guess[1], guess[2], guess[3]
    follow, lost, false = guess[4], guess[5], guess[6]
    paths = len(scores) // len(toa_us)
    false_cost, log_lost = math.log(false / centre_us), math.log(lost)
    # The more slowly intervals change, the less their sums average out.
    alike = 1 - 1.7 * change_us / reach_us if follow and 1.7 * change_us < reach_us else 0.0
    for i in range(1, len(toa_us)):
        for before in range(i * paths - 1, -1, -1):
            j = before // paths
            if i - j > MAX_SKIPPED + 1:
                break
            base = scores[before] + (i - j - 1) * false_cost
            link_us = toa_us[i] - toa_us[j]
            usual = int(link_us / centre_us)
            followed = int(link_us / latest_us[before] + 0.5)
            if len(forecast_us):
                followed = usual + 2 if link_us > forecast_us[j, 0] * (usual + 1.5) else usual - 1
            best, second = 0.0, 0.0
            for choice in range(4 if base > -np.inf else 0):
                count = usual + choice if choice < 2 else followed
                if choice == 3:
                    count, density = 0, BREAK_ODDS / link_us
                elif not 1 <= count <= _MAX_COUNT or (choice == 2 and 0 <= count - usual <= 1):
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
                    density *= (1 - lost) * (math.exp((count - 1) * log_lost) if count > 1 else 1.0)
                if count and density > best:
                    best, second = density, best
                elif count and density > second:
                    second = density
                if density < 1e-3 * best:
                    continue
                score = base + math.log(density)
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
                    scores[slot], came_from[slot], counts[slot] = score, before, count
                    latest_us[slot], doubtful[slot] = interval_us, False
            for slot in range(i * paths, (i + 1) * paths):
                if came_from[slot] == before and second > _DOUBT * best:
                    doubtful[slot] = True
