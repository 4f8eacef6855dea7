"""From the ranges of a scene to its true emitters."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pdwkit.pulses import FULL_CIRCLE_DEG
from pdwkit.simulate.dfs_bursts import draw_signal
from pdwkit.simulate.draws import by_ratio, evenly, one_of, whole
from pdwkit.simulate.modes import US_PER_S, TrueMode, draw_mode
from pdwkit.simulate.scene import EmitterSpec, Scene, span


@dataclass(frozen=True, kw_only=True)
class Beam:
    """A rotating antenna. `phase` is the share of a turn past the receiver at time 0."""

    period_us: float
    shape: str
    width_deg: float
    sidelobe_db: float
    phase: float


@dataclass(frozen=True, kw_only=True)
class TrueEmitter:
    """An emitter as it is. `pa_db` is at the beam's peak, and `aoa_deg` at `start_us`."""

    label: int
    name: str | None
    modes: tuple[TrueMode, ...]
    pa_db: float
    aoa_deg: float
    aoa_deg_per_s: float
    beam: Beam | None
    start_us: float
    stop_us: float
    pulses: float


def arrivals(scene: Scene, seed: int) -> Iterator[TrueEmitter]:
    """Yield the emitters in the order of their labels; those that replace others come last."""
    groups = [
        _Group(spec, np.random.default_rng([seed, 1, number]))
        for number, spec in enumerate(scene.emitters)
    ]
    leaving: list[tuple[float, int, int, int]] = []
    places = [(g, turn) for g, group in enumerate(groups) for turn in range(group.spec.count)]
    label = 0
    while label < len(places) or leaving:
        if label < len(places):
            after_us, (g, turn) = None, places[label]
        else:
            after_us, _, g, turn = heapq.heappop(leaving)
        emitter, replaced = groups[g].draw(label, turn, after_us)
        if replaced and emitter.stop_us < scene.duration_s * US_PER_S:
            heapq.heappush(leaving, (emitter.stop_us, label, g, turn))
        yield emitter
        label += 1


class _Group:
    """The emitters of one spec, and what they have in common."""

    def __init__(self, spec: EmitterSpec, rng: Generator) -> None:
        if spec.layout == "alike":
            spec = replace(
                spec,
                rf_mhz=evenly(rng, spec.rf_mhz),
                pw_us=by_ratio(rng, spec.pw_us),
                pa_db=evenly(rng, spec.pa_db),
                aoa_deg=evenly(rng, spec.aoa_deg),
                aoa_deg_per_s=evenly(rng, spec.aoa_deg_per_s),
            )
        self.spec, self.rng = spec, rng
        self.band_centres_mhz = [
            evenly(rng, spec.rf_mhz) for _ in range(whole(rng, spec.bands) if spec.bands else 0)
        ]
        self.band_width_mhz = by_ratio(rng, spec.band_width_mhz)
        self.slots = rng.permutation(spec.count) + rng.random()
        self.bearings_deg = spec.aoa_deg
        if spec.sector_deg is not None:
            middle, half = evenly(rng, spec.aoa_deg), evenly(rng, spec.sector_deg) / 2
            self.bearings_deg = (middle - half, middle + half)
        self.stops_us = [
            math.inf if spec.stop_s is None else evenly(rng, spec.stop_s) * US_PER_S
            for _ in range(spec.count)
        ]

    def draw(self, label: int, turn: int, after_us: float | None) -> tuple[TrueEmitter, bool]:
        """Draw the group's emitter number `turn`, and say whether another will take its place."""
        spec, rng = self.spec, self.rng
        name, modes, pulses = self._transmissions(turn)
        start_us = after_us
        if start_us is None:  # a random phase, so that emitters do not all fire at time 0
            start_us = max(evenly(rng, spec.start_s), 0) * US_PER_S
            start_us += rng.random() * modes[0].pri.mean
        leaves_us = math.inf
        if spec.lifetime_s is not None:
            leaves_us = start_us + by_ratio(rng, spec.lifetime_s) * US_PER_S
        emitter = TrueEmitter(
            label=label,
            name=name,
            modes=modes,
            pa_db=evenly(rng, spec.pa_db),
            aoa_deg=evenly(rng, self.bearings_deg) % FULL_CIRCLE_DEG,
            aoa_deg_per_s=evenly(rng, spec.aoa_deg_per_s),
            beam=self._beam(),
            start_us=start_us,
            stop_us=min(leaves_us, self.stops_us[turn]),
            pulses=pulses,
        )
        return emitter, leaves_us < self.stops_us[turn]

    def _transmissions(self, turn: int) -> tuple[str | None, tuple[TrueMode, ...], float]:
        spec, rng = self.spec, self.rng
        rf_mhz = self._frequency_mhz(turn)
        if spec.dfs_signal is not None:
            signal, modes = draw_signal(rng, spec.dfs_signal, turn, rf_mhz)
            return spec.name or signal, modes, sum(mode.lasts_pulses for mode in modes)
        modes = tuple(
            draw_mode(
                rng,
                mode,
                rf_mhz if mode.rf_mhz == spec.rf_mhz else None,
                None if spec.layout == "random" else turn,
            )
            for mode in spec.modes or (spec,)
        )
        if len(modes) == 1:
            modes = (replace(modes[0], lasts_us=math.inf),)
        return spec.name, modes, math.inf if spec.pulses is None else whole(rng, spec.pulses)

    def _frequency_mhz(self, turn: int) -> float:
        if self.spec.layout == "apart":
            low, high = span(self.spec.rf_mhz)
            return float(low + (high - low) * self.slots[turn] / self.spec.count)
        if self.band_centres_mhz and self.spec.layout == "random":
            offset_mhz = self.band_width_mhz * (self.rng.random() - 0.5)
            return one_of(self.rng, self.band_centres_mhz) + offset_mhz
        return evenly(self.rng, self.spec.rf_mhz)

    def _beam(self) -> Beam | None:
        spec, rng = self.spec, self.rng
        if spec.scan_period_s is None or rng.random() >= spec.scanning_share:
            return None
        return Beam(
            period_us=by_ratio(rng, spec.scan_period_s) * US_PER_S,
            width_deg=by_ratio(rng, spec.beam_deg),
            sidelobe_db=evenly(rng, spec.sidelobe_db),
            phase=rng.random(),
            shape=spec.beam_shape or one_of(rng, ("gaussian", "sinc")),
        )
