"""From a track's profiles to an emitter's modes: those that do not clearly differ are one."""

import math
import zlib
from collections.abc import Hashable, MutableMapping, Sequence
from dataclasses import replace

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.emitters import Description, Mode, Span
from pdwkit.pulses import FULL_CIRCLE_DEG
from pdwkit.recognize.channels import joined
from pdwkit.recognize.levels import find_levels
from pdwkit.recognize.looks import Draft
from pdwkit.recognize.measure import describe_runs
from pdwkit.recognize.scan import scan_period_us
from pdwkit.recognize.verdicts import PatternModel
from pdwkit.timing.robust import median, typical
from pdwkit.timing.rows import Ordered
from pdwkit.tracks import AOA, PA, RF, TOA, Profile, Track

# Two patterns tell modes apart only if each is this sure.
_SURE = 0.9
# With more than this lost, as in a fade, the timing says nothing about the mode.
_FADED_SHARE = 0.6
_PRI_SHARE, _PW_SHARE, _NOISE_SDS = 0.01, 0.12, 5.0
# An oscillator may drift by this much over a long capture.
_DRIFT_SHARE, _DRIFT_MHZ = 2e-5, 0.003
_LEAST_CHANNEL_SHARE = 0.04
_SAME_LOSS, _LONGEST_LOSS_PULSES = 0.02, 8
# Stays that differ in one steady value alone are hops or dwells if there are this many of them,
# and dwells only if they are no longer than this.
_LEAST_HOPS, _LEAST_DWELLS, _LONGEST_DWELL_PULSES = 5, 6, 400

Memo = MutableMapping[Hashable, Description]
"""Descriptions of runs of pulses, by their content."""


def modes_of(tracks: Sequence[Track], model: PatternModel, known: Memo | None) -> list[list[Mode]]:
    """Describe each mode of each finished track, the one with the most pulses first."""
    profiles = [profile for track in tracks for profile in track.profiles]
    found = _described(profiles, model) if known is None else _recalled(profiles, model, known)
    described = iter(found)
    return [_modes(track, [next(described) for _ in track.profiles]) for track in tracks]


def _described(profiles: Sequence[Profile], model: PatternModel) -> list[Description]:
    wholes = [len(profile.run) == profile.pulses for profile in profiles]
    return describe_runs([profile.run for profile in profiles], wholes, model)


def _recalled(profiles: Sequence[Profile], model: PatternModel, known: Memo) -> list[Description]:
    keys = [
        (len(each.run) == each.pulses, len(each.run), each.run[-1, TOA], zlib.crc32(each.run.data))
        for each in profiles
    ]
    found = {key: description for key in keys if (description := known.get(key))}
    new = {key: each for key, each in zip(keys, profiles, strict=True) if key not in found}
    for key, description in zip(new, _described(list(new.values()), model), strict=True):
        found[key] = known[key] = description
    return [found[key] for key in keys]


def _modes(track: Track, described: list[Description]) -> list[Mode]:
    groups: list[list[int]] = []
    # A group is led by its best known profile, as an unknown one differs from few.
    ranks = [
        ((each.pri_pattern, each.rf_pattern).count("unknown"), -profile.pulses)
        for each, profile in zip(described, track.profiles, strict=True)
    ]
    for number in sorted(range(len(ranks)), key=ranks.__getitem__):
        # Timing that fits nothing may be a known mode in a fade, but not if most pulses have it.
        pulses = track.profiles[number].pulses if described[number].pri_pattern == "unknown" else 0
        homes = [g for g in groups if track.profiles[g[0]].pulses >= pulses]
        home = next((g for g in homes if not _differences(described[g[0]], described[number])), [])
        if not home:
            groups.append(home)
        home.append(number)
    modes = [_mode(track, group, described) for group in groups]
    return sorted(_join_slow_steps(track, groups, modes, described), key=lambda mode: -mode.pulses)


def _mode(track: Track, group: Sequence[int], described: Sequence[Description]) -> Mode:
    """Join profiles, of which the first speaks for all."""
    profiles = [track.profiles[number] for number in group]
    spans: list[Span] = []
    inside = False
    for visit in track.visits:
        if visit.profile in group:
            spans.append((spans.pop()[0] if inside else visit.first_toa_us, visit.last_toa_us))
        inside = visit.profile in group
    stride = max(profile.stride for profile in profiles)
    sample = np.concatenate([profile.sample[:: stride // profile.stride] for profile in profiles])
    run, lead = profiles[0].run, described[group[0]]
    if lead.rf_pattern == "hopping" and lead.pulses < sum(profile.pulses for profile in profiles):
        # The sample may keep step with a cycle of hops, and the run may be too short for slow ones.
        lead = _with_channels(lead, np.append(sample[:, RF], run[-lead.pulses :, RF]))
    overall: Draft = {
        "pulses": sum(profile.pulses for profile in profiles),
        "first_toa_us": min(profile.first_toa_us for profile in profiles),
        "last_toa_us": max(profile.last_toa_us for profile in profiles),
        "pa_db": typical(sample[:, PA]),
        "aoa_deg": _typical_bearing(sample[:, AOA]),
        "scan_period_us": scan_period_us(track.envelope, run, lead) if track.envelope else None,
    }
    if len(spans) == 1 and not overall["scan_period_us"]:
        overall["lost_share"] = _lost_share(lead, run[-lead.pulses :, TOA], sample[:, TOA], stride)
    return Mode(**vars(lead) | overall, spans_us=tuple(spans))


def _lost_share(
    look: Description, look_us: FloatArray, sample_us: FloatArray, stride: int
) -> float | None:
    """Carry the share lost among a few pulses over to all, of which every `stride`th is sampled."""
    if stride == 1 or look.lost_share is None or not look.pri_us:
        return look.lost_share
    # Counting pulses against time will do if it does for the look: not among silences or noise.
    if abs(1 - look.pri_us * (len(look_us) - 1) / np.ptp(look_us) - look.lost_share) > _SAME_LOSS:
        return look.lost_share
    gaps_us = np.diff(np.sort(sample_us))
    pause_us = max(_LONGEST_LOSS_PULSES * look.pri_us, look.frame_us or 0)
    heard_us = gaps_us[gaps_us <= 2 * median(gaps_us) + pause_us]
    return max(1 - look.pri_us * stride / float(heard_us.mean()), 0.0)


def _with_channels(hopper: Description, rf_mhz: FloatArray) -> Description:
    """Find a hopper's channels among more frequencies than it was described from."""
    ordered = Ordered.of(rf_mhz[None, np.isfinite(rf_mhz)])
    found = find_levels(ordered, np.array([hopper.rf_noise_mhz or _DRIFT_MHZ]))[0]
    found = joined(found, ordered.grid_step(np.array([_DRIFT_MHZ])).item())
    channels = found.centres[found.sizes >= _LEAST_CHANNEL_SHARE * found.sizes.max()].tolist()
    if len(channels) < len(hopper.rf_levels_mhz or (0, 0)):
        return hopper
    return replace(
        hopper,
        rf_mhz=sum(channels) / len(channels),
        rf_levels_mhz=tuple(channels),
        rf_range_mhz=(channels[0], channels[-1]),
    )


def _typical_bearing(aoa_deg: FloatArray) -> float | None:
    """Return the median around the circle, from 0 to 360 unless the input has negative bearings."""
    aoa_deg = aoa_deg[np.isfinite(aoa_deg)]
    if not len(aoa_deg):
        return None
    half, low_deg = FULL_CIRCLE_DEG / 2, aoa_deg.min()
    if aoa_deg.max() - low_deg >= half:
        angles = np.radians(aoa_deg, dtype=np.float32)
        centre = math.degrees(math.atan2(np.sin(angles).sum(), np.cos(angles).sum()))
        aoa_deg = aoa_deg - FULL_CIRCLE_DEG * np.rint((aoa_deg - centre) / FULL_CIRCLE_DEG)
    lowest = -half if low_deg < 0 else 0.0
    return round(median(aoa_deg) - lowest, 9) % FULL_CIRCLE_DEG + lowest


def _differences(a: Description, b: Description) -> set[str]:
    """Return which of "rf", "pri" and "pw" clearly differ."""
    found = set()
    if a.pw_us and b.pw_us:
        slack = max(
            _PW_SHARE * min(a.pw_us, b.pw_us), 2 * max(_noises(a.pw_noise_us, b.pw_noise_us))
        )
        if _unshared(a.pw_levels_us or (a.pw_us,), b.pw_levels_us or (b.pw_us,), slack):
            found.add("pw")
    if a.rf_mhz is not None and b.rf_mhz is not None:
        slack = _NOISE_SDS * max(_noises(a.rf_noise_mhz, b.rf_noise_mhz))
        slack += _DRIFT_SHARE * abs(a.rf_mhz) + _DRIFT_MHZ
        named = _both_named((a.rf_pattern, b.rf_pattern), (a.rf_confidence, b.rf_confidence))
        if "unknown" in (a.rf_pattern, b.rf_pattern):
            spans = [a.rf_range_mhz or (a.rf_mhz, a.rf_mhz), b.rf_range_mhz or (b.rf_mhz, b.rf_mhz)]
            apart = max(span[0] for span in spans) > min(span[1] for span in spans) + slack
        elif a.rf_levels_mhz or b.rf_levels_mhz:
            apart = _unshared(a.rf_levels_mhz or (a.rf_mhz,), b.rf_levels_mhz or (b.rf_mhz,), slack)
        else:
            apart = _apart(a.rf_mhz, b.rf_mhz, a.rf_range_mhz, b.rf_range_mhz, slack)
        if apart or (named and a.rf_pattern != b.rf_pattern):
            found.add("rf")
    if a.pri_us and b.pri_us and max(a.lost_share or 0, b.lost_share or 0) < _FADED_SHARE:
        slack = _PRI_SHARE * min(a.pri_levels_us or (a.pri_us,))
        named = _both_named((a.pri_pattern, b.pri_pattern), (a.pri_confidence, b.pri_confidence))
        if a.pri_levels_us and b.pri_levels_us:
            apart = _unshared(a.pri_levels_us, b.pri_levels_us, slack)
        else:
            slack *= 1 if named else 30
            apart = _apart(a.pri_us, b.pri_us, a.pri_range_us, b.pri_range_us, slack)
        if apart or (named and a.pri_pattern != b.pri_pattern):
            found.add("pri")
    return found


def _noises(*noises: float | None) -> list[float]:
    return [noise or 0.0 for noise in noises]


def _both_named(patterns: tuple[str, str], confidences: tuple[float | None, float | None]) -> bool:
    return "unknown" not in patterns and all((each or 0) >= _SURE for each in confidences)


def _unshared(a: Sequence[float], b: Sequence[float], slack: float) -> bool:
    """Say whether most of the smaller set of levels is missing from the larger."""
    near = np.abs(np.subtract.outer(a, b)) <= slack
    return bool(max(near.any(axis=0).mean(), near.any(axis=1).mean()) <= 0.5)


def _apart(a: float, b: float, a_span: Span | None, b_span: Span | None, slack: float) -> bool:
    """Say whether two patterns differ in their centre, or by much in their swing."""
    small, large = sorted(span[1] - span[0] if span else 0.0 for span in (a_span, b_span))
    return abs(a - b) > slack + 0.25 * large or (small > 0 and large > 2 * small + slack)


def _join_slow_steps(
    track: Track, groups: list[list[int]], modes: list[Mode], described: Sequence[Description]
) -> list[Mode]:
    """Hops and dwells too long to be seen in one run look like modes. Make them one."""
    if len(modes) == 1:
        return modes
    stays = sum(len(mode.spans_us) for mode in modes)
    differences = set().union(*(_differences(modes[0], mode) for mode in modes[1:]))
    everyone = [number for group in groups for number in group]
    steady = all(mode.rf_pattern in ("fixed", "hopping", "unknown") for mode in modes)
    # Parts of one hop set may prove to share their channels only once they are joined.
    hops = stays >= _LEAST_HOPS if differences == {"rf"} else not differences
    if hops and steady and len({mode.pri_pattern for mode in modes}) == 1:
        pattern = "hopping" if differences else modes[0].rf_pattern
        return [_mode(track, everyone, [replace(each, rf_pattern=pattern) for each in described])]
    holds = {mode.pri_us or 0.0: _hold_pulses(mode) for mode in sorted(modes, key=_start_us)}
    steady = all(mode.pri_pattern == "stable" for mode in modes)
    brief = max(holds.values()) <= _LONGEST_DWELL_PULSES
    if differences == {"pri"} and steady and brief and stays >= _LEAST_DWELLS:
        dweller = replace(
            _mode(track, everyone, described),
            pri_pattern="dwell_switch",
            pri_us=sum(level * hold for level, hold in holds.items()) / sum(holds.values()),
            pri_levels_us=tuple(holds),
            pri_dwell_pulses=tuple(holds.values()),
            pri_range_us=(min(holds), max(holds)),
        )
        return [dweller]
    return modes


def _start_us(mode: Mode) -> float:
    return mode.first_toa_us


def _hold_pulses(mode: Mode) -> float:
    """Return how many intervals a stay in a stable mode lasts."""
    if not mode.spans_us or not mode.pri_us:
        return math.inf
    return float(round(median(np.diff(mode.spans_us).ravel()) / mode.pri_us) + 1)
