"""A gate: where one emitter's pulses lie, learnt from the last of them.

It is a smoothed histogram for frequency, log width, bearing (around a course that it follows) and
the time since the last pulse, and a level that follows the amplitude. One emitter may have several.
"""

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import BoolArray
from pdwkit.deinterleave.auto.axes import SIGNATURE
from pdwkit.deinterleave.auto.cycles import MAX_LEVELS, Cycle
from pdwkit.pulses import PA

BINS = 128
# A bin holds how much less likely it is than the usual pulse, in these steps of a nat. As bytes,
# the tables of hundreds of gates fit the processor's cache.
TABLE_STEP = 1 / 6
# Amplitude needs no histogram, so its row holds the log of the interval.
WAIT = PA

GATE = np.dtype(
    [
        ("emitter", np.int64),
        ("serial", np.int64),
        # For each row: where the bins start, bins to a unit (0: not known), and log densities of
        # its usual pulse and of the background.
        ("low", np.float64, 4),
        ("scale", np.float64, 4),
        ("usual", np.float64, 4),
        ("background", np.float64, 4),
        ("rate", np.float64),
        ("least_hazard", np.float64),
        ("first_us", np.float64),
        ("last_us", np.float64),
        ("last_near_us", np.float64),
        ("near_pulse", np.int64),
        ("bearing", np.float64),
        ("bearing_us", np.float64),
        ("bearing_gain", np.float64),
        ("slope", np.float64),
        ("slope_reach_us", np.float64),
        ("level", np.float64),
        ("level_gain", np.float64),
        ("level_step", np.float64),
        ("level_peak", np.float64),
        ("level_span", np.float64, 2),
        ("dead_us", np.float64),
        # Since the last fit: its pulses, and those that came within the dead time.
        ("taken", np.int64),
        ("clashes", np.int64),
        ("clash_share", np.float64),
        # Its pulses in all; and that count at its last fit, search for kin, and review.
        ("pulses", np.int64),
        ("fitted_at", np.int64),
        ("matched_at", np.int64),
        ("reviewed_at", np.int64),
        # The batches until it may be reviewed again, and how many those were at first.
        ("last_rest", np.int64),
        ("rest", np.int64),
        # It takes no more pulses, but may still be found to be a new gate's kin.
        ("retired", np.bool_),
        # A gate with a cycle takes only pulses that come on time.
        ("period", np.int64),
        ("lost", np.float64),
        ("glide_us", np.float64),
        ("tick_us", np.float64),
        ("table", np.int8, (4, BINS)),
        ("levels_us", np.float64, MAX_LEVELS),
        ("scatters_us", np.float64, MAX_LEVELS),
    ],
    align=True,
)
Gates = NDArray[np.void]


def cycle_of(gate: np.void) -> Cycle:
    """Return the cycle of a gate that has one."""
    levels, scatters = (gate[key][: gate["period"]].copy() for key in ("levels_us", "scatters_us"))
    return Cycle(levels, scatters, gate["lost"], gate["glide_us"])


def set_cycle(gate: np.void, cycle: Cycle) -> None:
    """Make a gate take only the pulses that follow `cycle`."""
    gate["period"], gate["lost"], gate["glide_us"] = (
        len(cycle.levels_us),
        cycle.lost,
        cycle.glide_us,
    )
    gate["scatters_us"][: gate["period"]] = cycle.scatters_us
    gate["levels_us"][: gate["period"]] = cycle.levels_us


def is_blind(gates: Gates) -> BoolArray:
    """Say which gates know no feature."""
    return np.asarray(gates["scale"][:, SIGNATURE].sum(axis=1) + gates["level_step"] == 0)
