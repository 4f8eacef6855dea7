"""Single trains over the whole range of every pattern, for training and testing a recogniser."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from pdwkit.arrays import IntArray
from pdwkit.pulses import FULL_CIRCLE_DEG, Pulses
from pdwkit.simulate.draws import by_ratio, evenly, whole
from pdwkit.simulate.modes import draw_mode
from pdwkit.simulate.patterns import Pattern
from pdwkit.simulate.scene import ModeSpec, PriShape, RfShape

_PRI_US = (1.0, 1e6)
_TOA_NOISE_SHARE = (1e-6, 1e-3)
_RF_NOISE_MHZ = (0.005, 3.0)
_MAX_RF_SWING_MHZ = 1000.0
# The least swing in standard deviations of the noise: in all, and for each gap between channels.
_MIN_RF_SWING = 8.0
_MIN_CHANNEL_GAP = 8.0
# Some staggers are bursts: one level is a pause of this many times the others.
_BURST_SHARE = 0.1
_PAUSE_RATIO = (2.0, 1000.0)


@dataclass(frozen=True, kw_only=True)
class Train:
    """Received pulses and their truth. `sent_index` counts the pulses sent; -1 is a false pulse."""

    pulses: Pulses
    sent_index: IntArray
    pri: Pattern
    rf: Pattern
    pw: Pattern
    toa_noise_us: float
    rf_noise_mhz: float


def random_train(
    rng: Generator,
    rf_pattern: RfShape,
    pri_pattern: PriShape,
    sent: int,
    lost: float = 0.0,
    false: float = 0.0,
    *,
    toa_noise_us: float | None = None,
    rf_noise_mhz: float | None = None,
    **mode: Any,
) -> Train:
    """Draw a train of `sent` pulses, at any scale and with any noise.

    Args:
        lost: The chance that a pulse is lost.
        false: False pulses for each real one received. They look like the train's own.
        mode: Fields of `ModeSpec`, to fix or narrow what is drawn.

    >>> train = random_train(np.random.default_rng(0), "fixed", "stagger", 64, pri_level_count=3)
    >>> len(train.pulses), len(train.pri.levels)
    (64, 3)
    """
    rf_noise_mhz = by_ratio(rng, _RF_NOISE_MHZ) if rf_noise_mhz is None else rf_noise_mhz
    channels = whole(rng, mode.get("rf_level_count", (2, 16)))
    least = _MIN_CHANNEL_GAP * (channels - 1) if rf_pattern == "hopping" else _MIN_RF_SWING
    ranges: dict[str, Any] = {
        "pri_us": _PRI_US,
        "rf_swing_mhz": (min(least * rf_noise_mhz, _MAX_RF_SWING_MHZ), _MAX_RF_SWING_MHZ),
        "pw_us": (0.05, 200.0),
    }
    if pri_pattern == "stagger" and not mode and rng.random() < _BURST_SHARE:
        ranges["pri_levels_us"] = _burst_levels_us(rng)
    ranges |= mode | {"rf_level_count": channels}
    true = draw_mode(rng, ModeSpec(rf_pattern=rf_pattern, pri_pattern=pri_pattern, **ranges))
    shortest_us = min(true.pri.levels, default=true.pri.mean)
    if toa_noise_us is None:
        toa_noise_us = shortest_us * by_ratio(rng, _TOA_NOISE_SHARE)

    index = np.arange(sent)
    sent_us = np.cumsum(true.intervals_us(index - 1))
    real = index[rng.random(sent) >= lost]
    extra = rng.poisson(false * len(real))
    looks_like = np.concatenate([real, rng.integers(max(sent, 1), size=extra)])
    errors = rng.standard_normal((5, len(looks_like)))
    false_us = rng.uniform(sent_us[0], sent_us[-1], extra) if extra else np.empty(0)
    toa_us = np.concatenate([sent_us[real], false_us]) + toa_noise_us * errors[0]
    order = np.argsort(toa_us, kind="stable")
    looks_like = looks_like[order]
    pulses = Pulses.of(
        toa_us[order],
        rf_mhz=true.rf.at(looks_like) + rf_noise_mhz * errors[1],
        pw_us=true.pw.at(looks_like) * (1 + by_ratio(rng, (0.002, 0.05)) * errors[2]),
        pa_db=evenly(rng, (-70.0, -30.0)) + 0.5 * errors[3],
        aoa_deg=(evenly(rng, (0.0, FULL_CIRCLE_DEG)) + errors[4]) % FULL_CIRCLE_DEG,
    )
    return Train(
        pulses=pulses,
        sent_index=np.where(order < len(real), looks_like, -1),
        pri=true.pri,
        rf=true.rf,
        pw=true.pw,
        toa_noise_us=toa_noise_us,
        rf_noise_mhz=rf_noise_mhz,
    )


def _burst_levels_us(rng: Generator) -> tuple[float, ...]:
    pri_us = by_ratio(rng, _PRI_US)
    gaps_us = pri_us * (1 + by_ratio(rng, (0.02, 0.5)) * (rng.random(whole(rng, (1, 15))) - 0.5))
    return (*gaps_us.tolist(), pri_us * by_ratio(rng, _PAUSE_RATIO))
