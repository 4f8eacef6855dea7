"""The keys of JSON lines, among which a field may change its name at any line."""

import logging
import math
from collections.abc import Iterator
from itertools import pairwise

import polars as pl

from pdwkit.io import limits
from pdwkit.io.columns import WORDS, best_named
from pdwkit.io.messages import listed, quoted
from pdwkit.io.names import rank_of
from pdwkit.io.options import FIELDS, ReadOptions
from pdwkit.station.headers import fields_of

log = logging.getLogger("pdwkit")


def sort_new_keys(
    frame: pl.DataFrame, used: list[str], unused: list[str], name: str, options: ReadOptions
) -> None:
    """Add each key that has its first value to those that are `used`, or to the `unused`.

    A key takes a field's place if its first line has no other for that field. Beside another, it
    is something else, as a coarse Time is beside a TOA, unless it has the same value.
    """
    new = (key for key in frame.columns if key not in used and key not in unused)
    first_rows = {key: rows[0] for key in new if len(rows := frame[key].is_not_null().arg_true())}
    for row in sorted(set(first_rows.values())):
        line = frame.row(row, named=True)
        present = [key for key, value in line.items() if value is not None]
        fresh = [key for key in present if first_rows.get(key) == row]
        heard = fields_of(used, options)
        for field in FIELDS:
            if own := _of_field(field, fresh, options):
                beside = _of_field(field, [key for key in present if key in used], options)
                best = beside[0] if beside else best_named(name, field, own)
                used[:0] = [key for key in own if key != best and _agree(line[key], line[best])]
                used += [best] * (not beside)
                if others := [key for key in own if key not in used]:
                    log.info(
                        "The %s is key %s, not %s.", WORDS[field], quoted(best), listed(others)
                    )
        fresh = [key for key in fresh if key not in used][: limits.COLUMNS - len(unused)]
        unused += fresh
        missing = heard - fields_of(present, options)
        if fresh and missing and missing != heard:
            log.warning(
                "%s: a line has no %s, and has the new key %s, which is not known and is not read.",
                name,
                " or ".join(WORDS[field] for field in FIELDS if field in missing),
                listed(fresh),
            )


def with_one_key_each(
    frame: pl.DataFrame, used: list[str], options: ReadOptions
) -> Iterator[pl.DataFrame]:
    """Cut lines where a field changes its key, and leave each part one key for each field.

    A field's last key in `used` is the one in force, and the list is kept so.

    >>> lines = pl.DataFrame({"toa_us": [1, None], "toa_ms": [None, 2]})
    >>> [part.columns for part in with_one_key_each(lines, lines.columns, ReadOptions())]
    [['toa_us'], ['toa_ms']]
    """
    if blank := [key for key in used if key not in frame]:
        frame = frame.with_columns(pl.lit(None).alias(key) for key in blank)
    fields = {field: keys for field in FIELDS if (keys := _of_field(field, used, options))}
    named = [key for field in fields for key in _of_field(field, frame.columns, options)]
    if len(named) == len(fields):
        yield frame
        return
    choices = (
        pl.coalesce(
            pl.when(pl.col(key).is_not_null()).then(pl.lit(key)) for key in sorted(keys, key=_rank)
        )
        .forward_fill()
        .fill_null(keys[-1])
        .alias(field)
        for field, keys in fields.items()
    )
    chosen = frame.select(choices)
    starts = chosen.select(pl.struct(pl.all()).rle_id()).to_series().is_first_distinct().arg_true()
    for start, stop in pairwise([*starts, len(frame)]):
        in_force = chosen.row(start)
        used.sort(key=in_force.__contains__)
        yield frame[start:stop].drop(key for key in named if key not in in_force)


def _agree(one: object, other: object) -> bool:
    """Whether two values are one number, in units that may be powers of a thousand apart."""
    if not (isinstance(one, int | float) and isinstance(other, int | float) and one and other):
        return False
    return any(math.isclose(one * 1000.0**power, other, rel_tol=1e-6) for power in range(-4, 5))


def _rank(key: str) -> tuple[int, str]:
    return rank_of(key), key


def _of_field(field: str, keys: list[str], options: ReadOptions) -> list[str]:
    return [key for key in keys if field in fields_of([key], options)]
