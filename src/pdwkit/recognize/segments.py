"""Cut a track's pulses where the emitter seems to change mode, and keep a summary of each part."""

from dataclasses import replace

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.recognize import novelty
from pdwkit.recognize.novelty import PIECE_PULSES, familiarity
from pdwkit.recognize.scan import extend_envelope
from pdwkit.timing.echoes import direct_pulses
from pdwkit.tracks import TOA, Profile, Tally, Track, Visit, no_pulses

# Holds two rounds of 16 levels of 64 pulses each.
RUN_PULSES = 2048
# Room for 16 slow hops, and a few more.
MAX_PROFILES = 20
MAX_VISITS = 1000
_SAMPLE_PULSES = 512
# A run is renewed when its profile has grown by this factor, as early pulses may be badly sorted.
_RENEWAL = 8
# A return to a profile must be this familiar, or a new mode that overlaps it would be lost in it.
_GOOD_FIT = 1.5
# What is still foreign after this many pieces is a change, whether or not it has repeated itself.
_LOOK_AHEAD_PIECES = 24


def finished(track: Track) -> Track:
    """Return a copy of the track in which no pulse is waiting."""
    done = Track(
        track.waiting,
        track.waiting_pulses,
        [replace(profile, tally=profile.tally.copy()) for profile in track.profiles],
        [replace(visit) for visit in track.visits],
        track.envelope and replace(track.envelope, peaks_db=track.envelope.peaks_db.copy()),
    )
    advance(done, last=True)
    done.buffer = no_pulses()
    return done


def advance(track: Track, last: bool = False) -> None:
    """Give the waiting pulses to profiles: all if they are the `last`, else all but the newest."""
    table = _take_waiting(track)
    if (direct := direct_pulses(table[:, TOA], table[:, TOA + 1 :])) is not None:
        first_us, last_us = table.item(0, TOA), table.item(-1, TOA)
        _share_out(track, table[direct], last)
        # The track must not be stretched past the pulses that go on waiting.
        last_us = last_us if last else track.visits[-1].last_toa_us
        count_only(track, len(table) - len(direct), first_us, last_us)
    elif len(table):
        _share_out(track, table, last)


def _share_out(track: Track, table: FloatArray, last: bool) -> None:
    track.envelope = extend_envelope(track.envelope, table)
    if not track.profiles:
        track.profiles.append(Profile(novelty.new_tally()))
    current = track.visits[-1].profile if track.visits else 0
    given = learnt = 0
    while True:
        profile = track.profiles[current]
        if not profile.settled:
            learnt = _settle(profile, table, learnt)
        if profile.settled:
            learnt = novelty.follow(table, profile.tally, learnt)
        foreign = learnt + PIECE_PULSES
        stop, changed = _look_ahead(table, foreign, profile.tally)
        if stop is None:
            break
        successor = _successor(track, table[foreign + PIECE_PULSES : stop]) if changed else current
        if successor == current:
            novelty.learn(table[learnt:stop], profile.tally)
            learnt = stop
            continue
        near = table[learnt : foreign + 2 * PIECE_PULSES]
        learnt += novelty.change_point(near, profile.tally, track.profiles[successor].tally)
        _give(track, current, table[given:learnt])
        given, current = learnt, successor
        _give(track, current, table[given : given + 1])
        given = learnt = given + 1
    stop = len(table) if last else learnt
    _give(track, current, table[given:stop])
    track.append(table[stop:])


def _take_waiting(track: Track) -> FloatArray:
    """Return the waiting pulses in time order. Those too late for that are only counted."""
    table, track.waiting_pulses = track.waiting, 0
    times = table[:, TOA]
    if (times[1:] < times[:-1]).any():
        table = table[np.argsort(times, kind="stable")]
    if track.visits and len(table) and table[0, TOA] < track.visits[-1].last_toa_us:
        late = int(np.searchsorted(table[:, TOA], track.visits[-1].last_toa_us))
        count_only(track, late, float(table[0, TOA]), float(table[late - 1, TOA]))
        table = table[late:]
    return table


def count_only(track: Track, pulses: int, first_us: float, last_us: float) -> None:
    """Add pulses to the profile of their time, and stretch the track's ends to hold them."""
    during = next((v for v in reversed(track.visits) if v.first_toa_us <= last_us), track.visits[0])
    track.profiles[during.profile].pulses += pulses
    track.profiles[during.profile].only_counted += pulses
    opening, closing = track.visits[0], track.visits[-1]
    opening.first_toa_us = min(opening.first_toa_us, first_us)
    closing.last_toa_us = max(closing.last_toa_us, last_us)
    profile = track.profiles[opening.profile]
    profile.first_toa_us = min(profile.first_toa_us, first_us)
    track.profiles[closing.profile].last_toa_us = closing.last_toa_us


def _settle(profile: Profile, table: FloatArray, start: int) -> int:
    """Learn pieces until one is familiar from an earlier one than the piece just before it."""
    while start + 2 * PIECE_PULSES <= len(table):
        following = table[start + PIECE_PULSES : start + 2 * PIECE_PULSES]
        if profile.tally.any() and familiarity(following, profile.tally) >= 1:
            profile.settled = True
            break
        novelty.learn(table[start : start + PIECE_PULSES], profile.tally)
        start += PIECE_PULSES
    return start


def _look_ahead(table: FloatArray, foreign: int, tally: Tally) -> tuple[int | None, bool]:
    """Say where an excursion that starts at `foreign` ends, or where it proves to be a change.

    It ends when familiar pulses come back, and is a change when it repeats itself first. The
    place is None if the pulses run out before either.
    """
    novel = novelty.new_tally()
    for piece in range(1, _LOOK_AHEAD_PIECES + 1):
        start = foreign + piece * PIECE_PULSES
        if start + PIECE_PULSES > len(table):
            return None, False
        part = table[start : start + PIECE_PULSES]
        if familiarity(part, tally) >= 1:
            return start, False
        if piece > 1 and familiarity(part, novel) >= 1:
            break
        novelty.learn(table[start - PIECE_PULSES : start], novel)
    return start + PIECE_PULSES, True


def _successor(track: Track, table: FloatArray) -> int:
    """Return the profile that these pulses belong to: a new one if none fits and there is room."""
    shares = [familiarity(table, profile.tally) for profile in track.profiles]
    if max(shares) >= _GOOD_FIT or len(track.profiles) >= MAX_PROFILES:
        best = int(np.argmax(shares))
    else:
        best = len(track.profiles)
        track.profiles.append(Profile(novelty.new_tally(), settled=True))
    novelty.learn(table, track.profiles[best].tally)
    return best


def _give(track: Track, number: int, table: FloatArray) -> None:
    """Add consecutive pulses to a profile."""
    if not len(table):
        return
    profile, first_us, last_us = track.profiles[number], float(table[0, TOA]), float(table[-1, TOA])
    if not track.visits or track.visits[-1].profile != number:
        track.visits.append(Visit(number, first_us, last_us))
        del track.visits[:-MAX_VISITS]
    if not profile.pulses:
        profile.first_toa_us = first_us
    profile.last_toa_us = track.visits[-1].last_toa_us = last_us

    before, profile.pulses = profile.pulses, profile.pulses + len(table)
    while profile.renew_at < profile.pulses:
        part = table[
            max(profile.renew_at - before, 0) : max(profile.renew_at + RUN_PULSES - before, 0)
        ]
        excess = len(profile.run) + len(part) - RUN_PULSES
        profile.run = np.concatenate([profile.run[max(excess, 0) :], part])
        if profile.renew_at + RUN_PULSES > profile.pulses:
            break
        profile.renew_at = _RENEWAL * (profile.renew_at + RUN_PULSES)
    while max(profile.pulses // profile.stride, len(profile.sample)) > _SAMPLE_PULSES:
        profile.sample, profile.stride = profile.sample[::2], 2 * profile.stride
    more = table[(profile.only_counted - before) % profile.stride :: profile.stride]
    profile.sample = np.concatenate([profile.sample, more])
