"""Join two tracks that turned out to be one emitter."""

import numpy as np

from pdwkit.recognize.novelty import new_tally
from pdwkit.recognize.segments import MAX_PROFILES, MAX_VISITS, RUN_PULSES, count_only, finished
from pdwkit.tracks import TOA, Track, Visit

# Below this share of the other's pulses, a track that was heard beside it adds only to its count.
_MINOR_SHARE = 0.1


def merged(one: Track, other: Track) -> Track:
    """Return a track of the pulses of both. Neither may be used afterwards."""
    if one.visits or other.visits:
        pairs = [(track, finished(track)) for track in (one, other)]
        (_, early), (late, done) = sorted(pairs, key=lambda pair: pair[1].visits[0].first_toa_us)
        in_turn = early.visits[-1].last_toa_us <= done.visits[0].first_toa_us
        if in_turn and len(early.profiles) + len(late.profiles) < MAX_PROFILES:
            return _in_turn(early, late)
        (other, small), (one, large) = sorted(pairs, key=lambda pair: _summarised(pair[1]))
        if _summarised(small) >= _MINOR_SHARE * _summarised(large) or not one.visits:
            return _interleaved(small, large)
        for profile in other.profiles:
            count_only(one, profile.pulses, profile.first_toa_us, profile.last_toa_us)
    one.append(other.waiting)
    return one


def _summarised(track: Track) -> int:
    return sum(profile.pulses for profile in track.profiles)


def _in_turn(early: Track, late: Track) -> Track:
    """Put a finished track before one that goes on."""
    for visit in late.visits:
        visit.profile += len(early.profiles)
    late.profiles = early.profiles + late.profiles
    late.visits = (early.visits + late.visits)[-MAX_VISITS:]
    late.envelope = late.envelope or early.envelope
    return late


def _interleaved(small: Track, large: Track) -> Track:
    """Each track saw only a part of the train, so its modes mean nothing: start again."""
    profiles = small.profiles + large.profiles
    main = max(profiles, key=lambda profile: profile.pulses)
    first_us, last_us = main.run[0, TOA], main.run[-1, TOA]
    run = np.concatenate([profile.run for profile in profiles])
    run = run[(run[:, TOA] >= first_us) & (run[:, TOA] <= last_us)]
    main.run = run[np.argsort(run[:, TOA], kind="stable")[:RUN_PULSES]]
    main.tally, main.settled = new_tally(), False
    main.first_toa_us = min(profile.first_toa_us for profile in profiles)
    main.last_toa_us = max(profile.last_toa_us for profile in profiles)
    main.pulses = main.renew_at = sum(profile.pulses for profile in profiles)
    visit = Visit(0, main.first_toa_us, main.last_toa_us)
    return Track(profiles=[main], visits=[visit], envelope=large.envelope)
