"""Finding a new receiver's correction from the library's emitters that it hears.

A guess that one emitter is one entry narrows the correction, which narrows what the next emitter
can be, and so on until no more fit. Every plausible pair starts such a chain. The longest wins,
if it is long enough and no other comes close.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pdwkit.arrays import BoolArray, FloatArray, IntArray
from pdwkit.errors import PdwkitError
from pdwkit.identify.corrections import Correction, Line
from pdwkit.identify.matching import LIMIT, Matcher, drift
from pdwkit.identify.signatures import MAIN_PARAMETERS, Signature
from pdwkit.identify.storage import Entry

# How far receivers differ, as standard deviations, for frequency, width and interval: the gain,
# and the offset as a share of a typical value. An interval is a difference, and has no offset.
_GAIN_SPREADS = np.array([0.01, 0.2, 0.02])
_OFFSET_SHARES = np.array([0.02, 0.1, 0.0])
# A detector's threshold lengthens or shortens even the shortest pulse by about this much.
_WIDTH_OFFSET_US = 0.3
# Labels can carry a correction this many times larger than a blind search would believe.
_LABELLED_REACH = 3.0
# A chain's support is its length, with a labelled emitter counting twice. A gain and an offset
# can be bent to fit any two emitters, and a third or fourth fits now and then by chance.
_LEAST_SUPPORT = 5
_LEAD = 3
_ENOUGH_LABELS = 3
_MOST_CHAINS = 400


@dataclass(frozen=True)
class _Pairs:
    """The plausible pairs of an emitter and an entry. Values have a column a main parameter."""

    emitter: IntArray
    entry: IntArray
    name: IntArray
    labelled: BoolArray
    measured: FloatArray
    wanted: FloatArray
    variance: FloatArray
    """Infinite where the parameter cannot be compared."""


def adapt(
    entries: Sequence[Entry],
    heard: Mapping[int, Signature],
    labels: Mapping[int, str],
    guesses: Mapping[int, str] | None,
    spare_names: int,
) -> tuple[Correction, dict[int, Entry]]:
    """Return the correction, and the entry of each emitter that it rests on.

    `heard` and `labels` go by emitter id. With `guesses`, an unlabelled emitter can only be what
    they say. Raises `PdwkitError` if the evidence is thin, and asks for no more labels than the
    library has `spare_names`.
    """
    matcher = Matcher([entry.signature for entry in entries])
    prior = _prior(list(heard.values()), _LABELLED_REACH if labels else 1.0)
    pairs = _plausible(entries, matcher, heard, {**(guesses or {}), **labels}, labels, prior)
    chains = _chains(pairs, prior)

    def support(chain: IntArray) -> int:
        return len(chain) + int(pairs.labelled[chain].sum())

    best = max(chains, key=support, default=np.zeros(0, dtype=np.int64))
    rivals = [c for c in chains if np.isin(c, best).mean() <= 0.5]
    correction = _correction(pairs, best, prior, heard)

    def fits_in_full(pair: int) -> bool:
        seen = correction.apply(heard[int(pairs.emitter[pair])])
        return matcher.compare_with(seen, pairs.entry[[pair]])[0].fits

    best = np.array([pair for pair in best if fits_in_full(pair)], dtype=np.int64)

    refused = sorted(labels.keys() - set(pairs.emitter[best].tolist()))
    odd = ", ".join(f"{emitter}={labels[emitter]!r}" for emitter in refused)
    needed = max([_LEAST_SUPPORT, *(support(rival) + _LEAD for rival in rivals)])
    lacking = min(needed - support(best), _ENOUGH_LABELS - len(labels) + len(refused))
    if refused and (2 * len(refused) >= len(labels) or lacking > 0):
        raise PdwkitError(
            f"No correction was stored: no change of receiver explains the label {odd} along with"
            " the rest. Check it, or label other emitters."
        )
    if lacking > 0:
        remedy = f"Name {lacking} more with --label ID=NAME"
        if len(heard) < _ENOUGH_LABELS:
            remedy = f"Use a capture with {_ENOUGH_LABELS} emitters or more"
        elif lacking > spare_names:
            remedy = f"Teach the library {lacking - spare_names} more of them with `library add`"
        if len(heard) > max(len(best), _ENOUGH_LABELS - 1):
            remedy += (
                ", or give --reference a result folder of the library's receiver that has more of"
                " them"
            )
        raise PdwkitError(
            f"No correction was stored: the evidence is thin. {len(best)} of {len(heard)} emitters"
            f" agree on one, {len(labels)} of them labelled, which chance can do. {remedy}."
        )
    if refused:
        logging.getLogger("pdwkit").warning(
            "The label %s does not fit the other emitters, and was left out.", odd
        )
    matched = {int(pairs.emitter[p]): entries[pairs.entry[p]] for p in best}
    return _correction(pairs, best, prior, heard), dict(sorted(matched.items()))


def _prior(heard: Sequence[Signature], reach: float) -> FloatArray:
    """Return the covariance of (gain, offset) for each main parameter, before any evidence."""
    offsets = np.zeros(len(MAIN_PARAMETERS))
    for column, parameter in enumerate(MAIN_PARAMETERS):
        if sizes := [abs(one.values[parameter].middle) for one in heard if parameter in one.values]:
            offsets[column] = _OFFSET_SHARES[column] * np.median(sizes)
            if parameter == "rf_mhz" and any(one.frequency_kind == "offset" for one in heard):
                offsets[column] = max(sizes)  # a tuning error is no share of an offset
            if parameter == "pw_us":
                offsets[column] = max(offsets[column], _WIDTH_OFFSET_US)
    spreads = reach * np.column_stack([_GAIN_SPREADS, offsets])
    return np.asarray(spreads[:, :, None] ** 2 * np.eye(2))


def _plausible(
    entries: Sequence[Entry],
    matcher: Matcher,
    heard: Mapping[int, Signature],
    told: Mapping[int, str],
    labels: Mapping[int, str],
    prior: FloatArray,
) -> _Pairs:
    codes = {name: code for code, name in enumerate({entry.name: 0 for entry in entries})}
    anything = _as_correction(np.zeros((len(prior), 2)), prior, heard, 0)
    rows, values = [], []
    for emitter, seen in heard.items():
        for one in matcher.compare(anything.apply(seen)):
            entry = entries[one.index]
            if max(one.distances.values(), default=0.0) <= LIMIT and (
                told.get(emitter, entry.name) == entry.name
            ):
                rows.append((emitter, one.index, codes[entry.name], emitter in labels))
                values.append(_differences(seen, entry.signature))
    ids = np.array(rows, dtype=np.int64).reshape(-1, 4).T
    measured, wanted, variance = (
        np.array(values).reshape(-1, len(MAIN_PARAMETERS), 3).transpose(2, 0, 1)
    )
    return _Pairs(ids[0], ids[1], ids[2], ids[3] > 0, measured, wanted, variance)


def _differences(seen: Signature, known: Signature) -> list[tuple[float, float, float]]:
    """Return for each main parameter: its value, the change that is wanted, and the variance."""
    found = []
    for parameter in MAIN_PARAMETERS:
        one, other = seen.values.get(parameter), known.values.get(parameter)
        mixed = parameter == "rf_mhz" and seen.frequency_kind != known.frequency_kind
        if one is None or other is None or mixed:
            found.append((0.0, 0.0, np.inf))
            continue
        # A narrow range may lie anywhere in a wide one.
        slack = (one.high - one.low - other.high + other.low) / 2
        variance = one.error**2 + other.error**2 + slack**2 / 3
        wander = float(drift(parameter, other.middle))
        found.append((one.middle, other.middle - one.middle, variance + wander**2))
    return found


def _chains(pairs: _Pairs, prior: FloatArray) -> list[IntArray]:
    surprise, _ = _surprise(pairs, np.arange(len(pairs.entry)), np.zeros((len(prior), 2)), prior)
    seeds = np.lexsort((surprise.sum(axis=1), ~pairs.labelled))
    chains: list[IntArray] = []
    longest = np.zeros(0, dtype=np.int64)
    for seed in seeds[:_MOST_CHAINS]:
        if len(longest) < 2 * _LEAST_SUPPORT or seed not in longest:
            chains.append(_chain(pairs, seed, prior))
            longest = max(longest, chains[-1], key=len)
    return chains


def _chain(pairs: _Pairs, seed: int, prior: FloatArray) -> IntArray:
    """Add the likeliest pair that fits, labelled ones first, for as long as there is one."""
    chain, left = [seed], np.arange(len(pairs.entry))
    while True:
        last = chain[-1]
        left = left[
            (pairs.emitter[left] != pairs.emitter[last]) & (pairs.name[left] != pairs.name[last])
        ]
        surprise, widening = _surprise(pairs, left, *_fit(pairs, np.array(chain), prior))
        fitting = surprise.max(axis=1) <= LIMIT**2
        left, costs = left[fitting], (surprise + widening)[fitting].sum(axis=1)
        if not len(left):
            return np.array(chain)
        chain.append(left[np.lexsort((costs, ~pairs.labelled[left]))[0]])


def _surprise(
    pairs: _Pairs, which: IntArray, line: FloatArray, covariance: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the squared distances from the line, and the log of how much it widens the gates."""
    x, variance = pairs.measured[which], pairs.variance[which]
    doubt = (covariance[:, 0, 0] * x + 2 * covariance[:, 0, 1]) * x + covariance[:, 1, 1]
    missed = pairs.wanted[which] - line[:, 0] * x - line[:, 1]
    return missed**2 / (variance + doubt), np.log1p(doubt / variance)


def _fit(pairs: _Pairs, chain: IntArray, prior: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the posterior mean and covariance of (gain - 1, offset) for each parameter."""
    x = pairs.measured[chain].T
    design = np.stack([x, np.ones_like(x)], axis=1)
    weighted = design / pairs.variance[chain].T[:, None]
    # In this form the prior need not be inverted, which a nil variance would forbid.
    covariance = np.linalg.solve(np.eye(2) + prior @ weighted @ design.mT, prior).astype(float)
    return (covariance @ weighted @ pairs.wanted[chain].T[..., None])[..., 0], covariance


def _correction(
    pairs: _Pairs, chain: IntArray, prior: FloatArray, heard: Mapping[int, Signature]
) -> Correction:
    line, covariance = _fit(pairs, chain, prior)
    return _as_correction(line, covariance, heard, len(chain))


def _as_correction(
    line: FloatArray, covariance: FloatArray, heard: Mapping[int, Signature], emitters: int
) -> Correction:
    lines = {
        parameter: Line(
            gain=1 + gain, offset=offset, gain_variance=gg, offset_variance=oo, covariance=go
        )
        for parameter, (gain, offset), ((gg, go), (_, oo)) in zip(
            MAIN_PARAMETERS, line.tolist(), covariance.tolist(), strict=True
        )
        if any(parameter in one.values for one in heard.values())
    }
    kind = next((one.frequency_kind for one in heard.values() if one.frequency_kind), None)
    return Correction(lines=lines, frequency_kind=kind, emitters=emitters)
