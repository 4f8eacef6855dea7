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
        middles: FloatArray = (index[self._parts.starts] + index[self._parts.lasts]) / 2
        self._places = index.astype(np.float64) - self._parts.spread(middles)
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
def _sawtooth(phase: float, wanted: float, slack: float) -> float:
    """Return the height, from -1 to 1. Near an edge, take the side that is nearer to `wanted`."""
    height = 2 * phase - 1
    early, late = (
        (phase < slack) & (wanted > height + 1),
        (phase > 1 - slack) & (wanted < height - 1),
    )
    return height + (2.0 if early else -2.0 if late else 0.0)


@helper
def _sine(triangle: float) -> float:
    """Return sin(x π / 2) for x from -1 to 1, within 1e-8. The library's would not vectorise."""
    s = triangle * triangle
    return triangle * (
        1.57079629 + s * (-0.64596336 + s * (0.07968848 + s * (-0.00467223 + s * 0.00015082)))
    )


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
    total = 0.0
    for job in range(len(WAVES) * len(which)):
        row, shape = which[job >> 2], job & 3
        centre, amplitude, rate = fits[0, shape, row], fits[1, shape, row], fits[2, shape, row]
        first, stop = first_parts[row], first_parts[row + 1]
        size = float(edges[stop] - edges[first])
        slack = 0.08 + 0.6 * rate if rate < 0.2 else 0.2
        sign, saw = -1.0 if shape == _RAMP_DOWN else 1.0, shape < _SINE
        # A triangle is near enough to a sinusoid to start from, so one search serves both.
        total = total if shape == _TRIANGLE else 0.0
        for part in range(first, first if shape == _TRIANGLE else stop):
            least = np.inf
            for trial in range(_START_PHASES):
                cost = 0.0
                for i in range(edges[part], edges[part + 1]):
                    wanted = sign / amplitude * (values[i] - centre)
                    phase = trial / _START_PHASES + rate * places[i]
                    phase -= np.floor(phase)
                    e = wanted - (
                        _sawtooth(phase, wanted, slack) if saw else 1 - abs(4 * phase - 2)
                    )
                    cost += e * e if e * e < 1 else 1.0
                if cost < least:
                    least = cost
                    phases[shape, part] = phases[_TRIANGLE, part] = trial / _START_PHASES
            total += least
        noise = amplitude * math.sqrt(total / size) + floors[row]

        for step in range(_MAX_STEPS + 1):
            weights = ee = cc = ca = cr = ce = aa = ar = ae = rr = re = 0.0
            for part in range(first, stop):
                pc = pa = pr = pp = pe = 0.0
                middle = phases[shape, part]
                for i in range(edges[part], edges[part + 1]):
                    phase = middle + rate * places[i]
                    phase -= np.floor(phase)
                    a, slope = 1 - abs(4 * phase - 2), 4.0 if phase < 0.5 else -4.0
                    if saw:
                        wanted = sign / amplitude * (values[i] - centre)
                        a, slope = sign * _sawtooth(phase, wanted, slack), 2 * sign
                    elif shape == _SINE:
                        a, slope = _sine(a), slope * math.pi / 2 * _sine(1 - abs(a))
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
