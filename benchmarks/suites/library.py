"""Naming emitters from a library: known and new types, a new receiver, and test signals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import numpy as np
import polars as pl

import pdwkit
from benchmarks.harness import print_table
from pdwkit.emitters import Emitter
from pdwkit.errors import PdwkitError
from pdwkit.identify.learners import guess_names
from pdwkit.identify.library import Library
from pdwkit.identify.signatures import signatures_of
from pdwkit.identify.storage import Contents
from pdwkit.identify.teaching import adapt_to, teach
from pdwkit.identities import AdaptMethod
from pdwkit.simulate import EmitterSpec, Scene, draw_emitters, simulate
from pdwkit.simulate.scene import PRI_PATTERNS, RF_PATTERNS

KNOWN, NEW = 50, 20
# So narrow that every type shares its frequency, its width and its interval with others.
TYPES = EmitterSpec(
    count=KNOWN + NEW,
    rf_mhz=(9200, 9500),
    rf_swing_mhz=(20, 100),
    rf_pattern=("fixed",) * 5 + RF_PATTERNS,
    pw_us=(0.5, 4),
    pri_us=(400, 1200),
    pri_pattern=("stable",) * 3 + PRI_PATTERNS,
)
SCENE = Scene(emitters=(TYPES,), duration_s=0.6)


@dataclass(frozen=True)
class Heard:
    """A capture's emitters, and for each true type the one that has most of its pulses."""

    emitters: Sequence[Emitter]
    ids: dict[str, int]
    types: list[str]


def run(data: Path | None, quick: bool) -> None:
    seeds = range(100, 102 if quick else 106)
    for sort in (False, True):
        how = "sorted by pdwkit" if sort else "sorted by the truth"
        naming(seeds, sort, how)
        new_receiver(seeds, sort, how, get_args(AdaptMethod)[: 1 if sort else None])
        test_signals(range(300, 304 if quick else 340), sort, how)
    if data:
        airex(data)


def hear(pulses: pl.DataFrame, sort: bool, key: str = "name") -> Heard:
    result = pdwkit.analyze(pulses, group_by=None if sort else key)
    rows = pulses.select(pl.col(key).alias("type"), id=result.labels).drop_nulls()
    counts = rows.filter(pl.col("id") >= 0).group_by("type", "id").len().sort("len", "id")
    ids = dict(counts.select("type", "id").iter_rows())
    return Heard(result.emitters, ids, sorted(set(rows["type"])))


def capture(seed: int, day: int, chosen: Sequence[int]) -> pl.DataFrame:
    """Some of a seed's types, with new bearings and levels each day; after day 0, 10 % lost."""
    rng = np.random.default_rng([seed, day])
    types = draw_emitters(SCENE, seed)
    placed = [
        replace(
            types[i],
            name=f"{'known' if i < KNOWN else 'new'} {i}",
            aoa_deg=rng.uniform(0, 360),
            pa_db=rng.uniform(-60, -30),
        )
        for i in chosen
    ]
    return simulate(replace(SCENE, lost=0.1 if day else 0.0), 1000 * day + seed, emitters=placed)


def shifted(pulses: pl.DataFrame, seed: int) -> pl.DataFrame:
    """The same pulses through another receiver."""
    rng = np.random.default_rng(seed)
    return pulses.with_columns(
        pl.col("toa_us") * (1 + rng.uniform(-0.01, 0.01)),
        pl.col("rf_mhz") + rng.choice([-1, 1]) * rng.uniform(10, 120),
        pl.col("pw_us") * rng.uniform(0.85, 1.3) + rng.uniform(-0.1, 0.4),
    )


def taught(seed: int, sort: bool) -> Contents:
    heard, contents = hear(capture(seed, 0, range(KNOWN)), sort), Contents()
    teach(contents, heard.emitters, "carrier", {id_: name for name, id_ in heard.ids.items()})
    return contents


def verdicts(contents: Contents, heard: Heard) -> tuple[float, float, float]:
    """Return the % of known types named rightly, of new ones unknown, and of all named wrongly."""
    identities = Library(contents).identify(heard.emitters, "carrier")
    said = {
        emitter.id: one.candidates[0].name if one.status == "known" else one.status
        for emitter, one in zip(heard.emitters, identities, strict=True)
    }
    answers = {name: said.get(heard.ids.get(name), "missed") for name in heard.types}
    known = {entry.name for entry in contents.entries}
    return (
        100 * np.mean([answer == name for name, answer in answers.items() if "known" in name]),
        100 * np.mean([answer == "unknown" for name, answer in answers.items() if "new" in name]),
        100 * np.mean([answer in known - {name} for name, answer in answers.items()]),
    )


def naming(seeds: range, sort: bool, how: str) -> None:
    days = [(taught(s, sort), hear(capture(s, 1, range(KNOWN + NEW)), sort)) for s in seeds]
    print_table(
        f"{KNOWN} types taught, then heard again beside {NEW} new ones ({how}), %",
        ["--method", "known named rightly", "new called unknown", "named wrongly"],
        (
            [m, *np.mean([verdicts(replace(c, method=m), heard) for c, heard in days], axis=0)]
            for m in ("match", "online")
        ),
    )


def new_receiver(seeds: range, sort: bool, how: str, methods: Sequence[AdaptMethod]) -> None:
    """Adapt on one capture, and score on the next day's, which has another fifth on the air."""
    fifth, new = KNOWN // 5, range(KNOWN, KNOWN + NEW)
    cases = [
        (
            taught(seed, sort),
            hear(shifted(capture(seed, 2, [*range(fifth), *new]), seed), sort),
            hear(shifted(capture(seed, 3, [*range(fifth, 2 * fifth), *new]), seed), sort),
        )
        for seed in seeds
    ]

    def row(method: AdaptMethod, count: int) -> list[object]:
        scores, alone, refusals = [], [], 0
        for contents, first, later in cases:
            on_air = {id_: name for name, id_ in first.ids.items() if "known" in name}
            labels = dict(sorted(on_air.items())[:count])
            adapted = Contents(contents.entries)
            try:
                adapt_to(adapted, "new", first.emitters, "carrier", labels, method)
            except PdwkitError:
                refusals += 1
            scores.append((*verdicts(adapted, first)[:2], *verdicts(adapted, later)))
            if method != "match":
                seen = {e.id: signatures_of(e, "carrier")[0] for e in first.emitters}
                guesses = guess_names(method, contents.entries, seen, labels)
                alone += [guesses[i] == name for i, name in on_air.items() if i not in labels]
        direct = 100 * np.mean(alone) if alone else "–"
        return [method, count, f"{refusals} of {len(cases)}", *np.mean(scores, axis=0), direct]

    def rows() -> Iterator[list[object]]:
        before = [(*verdicts(c, one)[:2], *verdicts(c, other)) for c, one, other in cases]
        yield ["not adapted", "–", "–", *np.mean(before, axis=0), "–"]
        yield from (row(method, count) for method in methods for count in (3, 0))

    scored = ["named", "new unknown", "next day: named", "new unknown", "named wrongly"]
    print_table(
        f"A new receiver hears a fifth of the library and {NEW} new types ({how}), %",
        ["--method", "labels", "refused", *scored, "named by the learner alone"],
        rows(),
    )


def test_signals(seeds: range, sort: bool, how: str) -> None:
    right, counts = [], []
    for seed in seeds:
        pulses = simulate("dfs", seed)
        result = pdwkit.analyze(pulses, group_by=None if sort else "label", library="dfs")
        names = {e.id: [c.name for c in e.identity.candidates] for e in result.emitters}
        real = pulses.with_columns(id=result.labels).filter(pl.col("label") >= 0)
        bursts = real.group_by("label", "name").agg(pl.len(), pl.col("id").mode().max())
        # FCC 5 is bursts of three pulses at most, however many its label covers.
        long = bursts.filter(pl.col("len") >= 9, pl.col("name") != "FCC 5")
        for name, id_ in long.select("name", "id").iter_rows():
            right.append(name in names.get(id_, ()))
            counts.append(len(names.get(id_, ())))
    print_table(
        f"The dfs library on bursts of 9 pulses or more, among noise ({how})",
        ["bursts", "% with the right candidate", "candidates, mean"],
        [[len(right), 100 * np.mean(right), np.mean(counts)]],
    )


def airex(data: Path) -> None:
    def heard(name: str, sort: bool) -> Heard:
        table = pl.read_csv(data / f"outside/airex/{name}-radars.csv", infer_schema_length=None)
        columns = {"TOA": "toa_s", "Frequency": "rf_hz", "PulseWidth": "pw_s", "AOA": "aoa_deg"}
        kind = (
            pl.when(pl.col("RadarID") <= "Radar4").then(pl.lit("known ")).otherwise(pl.lit("new "))
        )
        return hear(table.select(*columns, name=kind + pl.col("RadarID")).rename(columns), sort)

    rows = []
    for sort in (False, True):
        four, contents = heard("four", sort), Contents()
        teach(contents, four.emitters, "carrier", {id_: name for name, id_ in four.ids.items()})
        rows.append(["pdwkit" if sort else "the truth", *verdicts(contents, heard("eight", sort))])
    print_table(
        "airex: taught four radars, run on eight, %",
        ["sorted by", "known named rightly", "new called unknown", "named wrongly"],
        rows,
    )
