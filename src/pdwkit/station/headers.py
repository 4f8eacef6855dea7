"""Lines that may start another table in the middle of a stream, as when files are joined."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

import polars as pl

from pdwkit.io.layout import Layout
from pdwkit.io.names import meaning, plain, spellings
from pdwkit.io.options import ReadOptions

_MARKS = ",;|\t"
_NUMBER = r'[\s"]*[-+]?\.?\d[-+\d.:/eETZ]*(?: [\d.:]+)?[\s"]*'
# A file that lacks its last line end leaves its last number in front of the next one's header.
_GLUED = r"^(?:.*?[,;|\s])??[-+.]?\d[\d.]*"


def fields_of(names: Iterable[str], options: ReadOptions) -> set[str]:
    """Return the fields that columns of these names hold."""
    stated, found = options.columns, set()
    for name in names:
        found |= {each for each in stated if plain(stated[each]) in spellings(name)}
        if (known := meaning(name)) and known.field not in stated:
            found.add(known.field)
    return found


def cut_at_headers(data: bytes, layout: Layout | None, options: ReadOptions) -> list[bytes]:
    """Cut whole lines before each that may be a new header. The rows below it will tell.

    With no `layout` yet, the first header stays with the titles above it.

    >>> cut_at_headers(b"Site 4\\ntoa,rf\\n1,2\\nrf,toa\\n3,4\\n", None, ReadOptions())
    [b'Site 4\\ntoa,rf\\n1,2\\n', b'rf,toa\\n3,4\\n']
    """
    if not (found := dict(_headers(data, layout, options))):
        return [data]
    lines = data.split(b"\n")
    parts: list[list[bytes]] = []
    for start, stop in pairwise([0, *found, len(lines) - 1]):
        part = lines[start:stop]
        if parts and (tail := found[start]):
            parts[-1].append(part[0].removesuffix(tail))
            part[0] = tail
        parts.append(part)
    return [b"\n".join([*part, b""]) for part in parts]


def _headers(
    data: bytes, layout: Layout | None, options: ReadOptions
) -> Iterator[tuple[int, bytes]]:
    """Yield the index of each such line and, if it starts with a row, the rest of it."""
    lines = pl.Series(data.decode(errors="replace").split("\n"))
    spaced = layout.separator == " " if layout else not set(_MARKS) & set("".join(lines[-2:]))
    gap = f"[{_MARKS}{' ' * spaced}]"
    words = lines.str.replace(f"^(?:.*{gap})?{_NUMBER}(?:{gap}|$)", "")
    rows = (words != lines).cum_sum()
    is_wordy = (words != "") & (3 * words.str.count_matches(gap) >= lines.str.count_matches(gap))
    in_force = layout.header if layout else None
    names, last = in_force.names if in_force and not in_force.units else None, None
    for index in (is_wordy & ~lines.str.contains(r"^\s*[{\[]")).arg_true():
        is_glued = (index or layout) and words[index] != lines[index]
        text = re.sub(_GLUED, "", words[index]) if is_glued else lines[index]
        cells = re.split(f"[{_MARKS}]" if set(_MARKS) & set(text) else " +", text)
        cells = [cell.strip('\ufeff#%" ') for cell in cells]
        fields = fields_of(cells, options)
        is_clear = len(fields) + ("toa" in fields) > 2
        if not (is_clear or (not is_glued and ("toa" in fields or len(fields) > 1))):
            continue
        if cells == names and not is_glued and rows[index + 1] > rows[index]:
            continue  # the same again, with no units below, which is quicker skipped
        if last is not None:
            is_new = is_clear or rows[index] > rows[last]
        else:
            is_new = bool(layout or (index and lines[index - 1][:1].isdecimal()))
        if is_new:
            yield index, text.encode() if is_glued else b""
        if is_new or is_clear:
            has_units = rows[index + 1] == rows[index]
            names, last = None if has_units else cells, index
