"""What a gate has around it: noise, and the strays of its neighbours."""

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.deinterleave.auto.axes import SIGNATURE, shortest_turn, turn
from pdwkit.deinterleave.auto.gates import BINS, WAIT, Gates
from pdwkit.deinterleave.auto.pieces import Piece
from pdwkit.jit import kernel
from pdwkit.pulses import AOA, FULL_CIRCLE_DEG, PW, RF

_BACKGROUND_SAMPLE = 4096
# Gates cast a shadow on a piece if they are this much busier than it.
_SHADOW = 2.0


def _bounds(gates: Gates) -> tuple[FloatArray, FloatArray]:
    """Return each gate's low and high edge on each row; infinite where it is not known."""
    known = gates["scale"] > 0
    high = gates["low"] + BINS / np.where(known, gates["scale"], 1)
    return np.where(known, gates["low"], -np.inf), np.where(known, high, np.inf)


def set_backgrounds(gates: Gates, noise: FloatArray, span_us: float) -> None:
    """Tell each gate the rate of noise, and its density on each axis around the gate."""
    low, high = _bounds(gates)
    gates["background"][:, WAIT] = np.log((noise.shape[1] + 1) / max(span_us, 1e-9))
    for axis in SIGNATURE:
        values = noise[axis, :: noise.shape[1] // _BACKGROUND_SAMPLE + 1]
        values = values[~np.isnan(values)]
        count = len(values)
        centres = np.zeros(len(gates))
        if axis == AOA:
            values = np.add.outer([-FULL_CIRCLE_DEG, 0, FULL_CIRCLE_DEG], turn(values)).ravel()
            centres = turn(gates["bearing"])
        values.sort()
        inside = np.searchsorted(values, centres + high[:, axis])
        inside -= np.searchsorted(values, centres + low[:, axis])
        widths = np.where(gates["scale"][:, axis] > 0, high[:, axis] - low[:, axis], 1)
        gates["background"][:, axis] = np.log((inside + 0.1) / (count + 1) / widths)


def noise_rate(gate: np.void) -> float:
    """Return how many noise pulses a µs fall within a gate."""
    axes = [axis for axis in SIGNATURE if gate["scale"][axis]]
    return float(
        np.exp(gate["background"][WAIT] + (gate["background"] - gate["usual"])[axes].sum())
    )


def is_shadow(piece: Piece, gates: Gates) -> bool:
    """Say whether pulses at random times are only the strays of busier gates around them."""
    centre = np.array([piece.span(axis)[1] for axis in range(len(piece.points))])
    return _rate_around(gates, centre, piece.times[0]) * piece.duration > _SHADOW * len(piece)


@kernel
def _rate_around(gates: Gates, centre: FloatArray, since_us: float) -> float:
    """Sum the rates of the gates on the air that reach a point, or nearly."""
    total = 0.0
    for gate in gates:
        around = gate["last_us"] >= since_us or gate["serial"] < 0
        for axis in (RF, PW, AOA):
            value = centre[axis]
            if axis == AOA:
                value = shortest_turn(value - gate["bearing"])
            around &= not abs((value - gate["low"][axis]) * gate["scale"][axis] / BINS - 0.5) > 0.75
        total += gate["rate"] * around
    return total
