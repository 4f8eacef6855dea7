"""Sawtooth, sinusoid and triangle fits, with a free phase after each unsure count of pulses."""

import math

import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.jit import helper, vector_kernel
from pdwkit.recognize.series import Series

WAVES = ("ramp_up", "ramp_down", "sine", "triangular")
_RAMP_UP, _RAMP_DOWN, _SINE, _TRIANGLE = range(len(WAVES))
# Below this period, one pulse miscounted shifts the phase too far to ignore.
_SHORT_PERIOD_PULSES = 48
_START_PHASES = 16
_MAX_STEPS = 12


class Waves:
    """Each of `WAVES` fitted to the rows of a series that are asked for, in the scaled unit.

    `centre`, `amplitude`, `rate` (turns a pulse) and `noise` have a row for each wave and a column
    for each row of the series. `residuals` has a column for each value.
    """

    def __init__(self, series: Series, period_pulses: FloatArray) -> None:
        """Start from rough periods."""
        rows, index = series.rows, series.index
        short = rows.spread(period_pulses < _SHORT_PERIOD_PULSES)
        self._series, self._parts = (
            series,
            rows.split(np.where(short, series.piece, series.stretch)),
        )
        middles = (index[self._parts.starts] + index[self._parts.lasts]) / 2
        self._places: FloatArray = index - self._parts.spread(middles)
        self._phases = np.zeros((len(WAVES), len(self._parts)))
        self._fits = np.ones((4, len(WAVES), len(rows)))
        self.centre, self.amplitude, self.rate, self.noise = self._fits
        low, high = series.bulk.quantile(0.02), series.bulk.quantile(0.98)
        self.centre[:] = ((low + high) / 2 - series.mean) / series.sd
        self.amplitude[:] = np.maximum((high - low) / 2 / series.sd, 0.1)
        self.rate[:] = 1 / period_pulses
        self.residuals = np.zeros((len(WAVES), len(index)))
        self.fitted = np.zeros(len(rows), np.bool_)

    def fit(self, chosen: BoolArray) -> None:
        """Fit the chosen rows, unless that is done."""
        series, edges = self._series, self._parts.edges
        which, self.fitted = (chosen & ~self.fitted).nonzero()[0], chosen | self.fitted
        given = edges.searchsorted(series.rows.edges), edges.astype(np.uint64), self._places
        found = self._fits, self._phases, self.residuals, np.empty((len(edges), 4))
        _fit(which, *given, series.scaled, series.scaled_floor, *found)

    def one(self, row: int, shape: int) -> tuple[float, float, float, float, FloatArray]:
        """Return the centre, amplitude, period, noise and residuals of a wave fitted to a row."""
        if not self.fitted[row]:
            self.fit(np.arange(len(self.fitted)) == row)
        centre, amplitude, rate, noise = self._fits[:, shape, row].tolist()
        return centre, amplitude, 1 / rate, noise, self.residuals[shape, self._series.rows[row]]

    def phases(self, shapes: IntArray) -> FloatArray:
        """Return the phase at each value in turns, given which wave to take for each row."""
        rows, parts = self._series.rows, self._parts
        middles = self._phases[shapes[rows.holding(parts.starts)], np.arange(len(parts))]
        rates = self.rate[shapes, np.arange(len(rows))]
        return parts.spread(middles) + rows.spread(rates) * self._places


@helper
def _height(shape: int, phase: float, wanted: float, slack: float) -> tuple[float, float]:
    """Return the wave's height, from -1 to 1, and its slope for each turn.

    Within `slack` turns of a sawtooth's edge, the side that is nearer to `wanted` is taken.
    """
    phase -= np.floor(phase)
    if shape < _SINE:
        sign = 1.0 if shape == _RAMP_UP else -1.0
        height = 2 * phase - 1
        early = (phase < slack) & (sign * wanted > height + 1)
        late = (phase > 1 - slack) & (sign * wanted < height - 1)
        return sign * (height + (2.0 if early else 0.0) - (2.0 if late else 0.0)), 2 * sign
    height, slope = 1 - abs(4 * phase - 2), 4.0 if phase < 0.5 else -4.0
    if shape == _TRIANGLE:
        return height, slope
    # The sine of the triangle, by Taylor's series to within 1e-9: a call would not vectorise.
    angle = math.pi / 2 * height
    s = angle * angle
    sine = 1 - s * (1 / 42) * (1 - s * (1 / 72) * (1 - s * (1 / 110) * (1 - s * (1 / 156))))
    cosine = 1 - s * (1 / 2) * (1 - s * (1 / 12) * (1 - s * (1 / 30) * (1 - s * (1 / 56))))
    return angle * (1 - s * (1 / 6) * (1 - s * (1 / 20) * sine)), math.pi / 2 * slope * cosine


@vector_kernel
def _fit(
    which: IntArray,
    first_parts: IntArray,
    edges: NDArray[np.uint64],
    places: FloatArray,
    values: FloatArray,
    floors: FloatArray,
    fits: FloatArray,
    phases: FloatArray,
    residuals: FloatArray,
    turns: FloatArray,
) -> None:
    """Improve `fits` by robust Gauss-Newton steps.

    The normal equations are in centre (c), amplitude (a), rate (r) and each part's phase (p), with
    the residual (e) on the right. The phases are eliminated, which leaves three unknowns, and
    `turns` keeps for each part how its phase then follows from those.
    """
    for job in range(len(WAVES) * len(which)):
        row, shape = which[job >> 2], job & 3
        centre, amplitude, rate = fits[0, shape, row], fits[1, shape, row], fits[2, shape, row]
        first, stop = first_parts[row], first_parts[row + 1]
        size = float(edges[stop] - edges[first])
        slack = 0.08 + 0.6 * rate if rate < 0.2 else 0.2
        # A triangle is near enough to a sinusoid to start from, and quicker.
        rough, total = _TRIANGLE if shape == _SINE else shape, 0.0
        for part in range(first, stop):
            least = np.inf
            for trial in range(_START_PHASES):
                cost = 0.0
                for i in range(edges[part], edges[part + 1]):
                    wanted = (values[i] - centre) / amplitude
                    phase = trial / _START_PHASES + rate * places[i]
                    error = (wanted - _height(rough, phase, wanted, slack)[0]) ** 2
                    cost += error if error < 1 else 1.0
                if cost < least:
                    least, phases[shape, part] = cost, trial / _START_PHASES
            total += least
        noise = amplitude * math.sqrt(total / size) + floors[row]

        for step in range(_MAX_STEPS + 1):
            weights = ee = cc = ca = cr = ce = aa = ar = ae = rr = re = 0.0
            for part in range(first, stop):
                pc = pa = pr = pp = pe = 0.0
                phase = phases[shape, part]
                for i in range(edges[part], edges[part + 1]):
                    wanted = (values[i] - centre) / amplitude
                    a, slope = _height(shape, phase + rate * places[i], wanted, slack)
                    residuals[shape, i] = e = values[i] - centre - amplitude * a
                    w, p = 1 / (1 + (e / (3 * noise)) ** 2) ** 2, amplitude * slope
                    r = p * places[i]
                    weights, ee, ca, cr = weights + w, ee + w * e * e, ca + w * a, cr + w * r
                    ce, aa, ar, ae = ce + w * e, aa + w * a * a, ar + w * a * r, ae + w * a * e
                    rr, re, pc, pa = rr + w * r * r, re + w * r * e, pc + w * p, pa + w * p * a
                    pr, pp, pe = pr + w * p * r, pp + w * p * p, pe + w * p * e
                pp = pp * 1.001 + 1e-3
                c, a, r = pc / pp, pa / pp, pr / pp
                turns[part, 0], turns[part, 1], turns[part, 2], turns[part, 3] = c, a, r, pe / pp
                cc, ca, cr, ce = cc - c * pc, ca - c * pa, cr - c * pr, ce - c * pe
                aa, ar, ae = aa - a * pa, ar - a * pr, ae - a * pe
                rr, re = rr - r * pr, re - r * pe
            # The weights shrink a normal sample's standard deviation by this factor.
            latest = math.sqrt(ee / weights) / 0.84
            latest = latest if latest > floors[row] else floors[row]
            settled = step > 1 and latest > (0.99 if latest < 0.5 else 0.9) * noise
            noise = latest
            if settled or step == _MAX_STEPS:
                break
            cc = (cc + weights) * 1.0001 + 1e-3
            aa, ar, ae = (aa - ca * ca / cc) * 1.0001 + 1e-3, ar - ca * cr / cc, ae - ca * ce / cc
            rr = (rr - cr * cr / cc - ar * ar / aa) * 1.0001 + 1e-3
            r = (re - cr * ce / cc - ar * ae / aa) / rr
            a = (ae - ar * r) / aa
            c, a, r = (ce - ca * a - cr * r) / cc, _limited(a, amplitude), _limited(r, rate)
            centre, amplitude, rate = centre + c, amplitude + a, rate + r
            for part in range(first, stop):
                along = c * turns[part, 0] + a * turns[part, 1] + r * turns[part, 2]
                phases[shape, part] += turns[part, 3] - along
        spare = size - (stop - first) - 3
        fits[0, shape, row], fits[1, shape, row], fits[2, shape, row] = centre, amplitude, rate
        fits[3, shape, row] = noise * math.sqrt(size / spare) if spare >= 1 else 1.0


@helper
def _limited(change: float, value: float) -> float:
    """Let a value at most halve or double in a step, so that it stays positive."""
    return change if -0.5 * value <= change <= value else value if change > 0 else -0.5 * value
