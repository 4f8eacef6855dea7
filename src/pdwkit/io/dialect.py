"""What sets a text table's cells apart, and its first lines as cells."""

import csv
import re
from functools import partial

from pdwkit.io.cells import is_value
from pdwkit.io.header import COMMENT_MARKS
from pdwkit.io.names import meaning

# Where two would do, the first is meant: a table with semicolons may have decimal commas.
_SEPARATORS = "\t;|, "
_SNIFFED_LINES = 20
_SNIFFED_CHARACTERS = 2000
# What looks like a separator inside quotes, or between a date and its time, is none.
_ONE_CELL = re.compile(r'"[^"]*"|\d{4}[-/]\d\d[-/]\d\d \d\d:| UTC')
# In a header set apart by spaces, a unit in brackets belongs to the name before it.
_SPACED_CELL = re.compile(r'"([^"]*)"|((?:[#%] *)?\S+(?: [(\[][^\s()\[\]]+[)\]])?)')
_NOT_DECIMAL_COMMA = re.compile(r"(?<!\d),|,(?!\d)|,\d+,")


def separator_of(lines: list[str]) -> str:
    """Ask the sniffer about the last lines, which are below any titles. " " is any white space.

    >>> separator_of(["Survey, 12 May", "toa;pw", "1,5;2,5", "3,5;2,5"])
    ';'
    """
    filled = [line for line in lines if line.strip() and not line.startswith(COMMENT_MARKS)]
    sample = [
        re.sub(" +", " ", _ONE_CELL.sub("x", line[:_SNIFFED_CHARACTERS])).strip(" \r\n")
        for line in filled[len(filled) // 2 :][-_SNIFFED_LINES - 1 : -1] or filled[-1:]
    ]
    text = "\n".join(sample).replace("'", "")
    # Below a header that has no comma, commas between digits are decimal marks.
    headed = any(meaning(word) for line in filled[:_SNIFFED_LINES] for word in line.split()[:1])
    decimal = headed and "." not in text and not _NOT_DECIMAL_COMMA.search("".join(filled))
    candidates = _SEPARATORS.replace(",", "") if decimal else _SEPARATORS
    if sample and all(map(_mixes_tabs_and_spaces, sample)):
        return " "
    sniffer = csv.Sniffer()
    sniffer.preferred = list(candidates)
    try:
        return sniffer.sniff(text, candidates).delimiter
    except csv.Error:
        # Rows of several lengths, or one column.
        return next((each for each in candidates if each in text), ";" if decimal else ",")


def split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the stripped cells of each row, and how many lines have been read at its end."""
    if separator == " ":
        rows = [[a or b for a, b in _SPACED_CELL.findall(line)] for line in lines]
        width = next((len(row) for row in reversed(rows) if row), 0)
        for index, row in enumerate(rows):
            # Where names have spaces in them, wider gaps set the names apart.
            if len(row) > width == len(names := re.split(r"\s\s+|\t", lines[index].strip())):
                rows[index] = names
        return rows, list(range(1, len(lines) + 1))
    whole = [line.replace("\r", "") for line in lines]
    read = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    try:
        reader = read(whole, strict=True)
        found = [(row, reader.line_num) for row in reader]
    except csv.Error:
        # A stray quote spoils no line but its own.
        alone = (next(read([line[: csv.field_size_limit()]]), []) for line in whole)
        found = [(row, number) for number, row in enumerate(alone, start=1)]
    return [[cell.strip() for cell in row] for row, _ in found], [end for _, end in found]


def _mixes_tabs_and_spaces(line: str) -> bool:
    cells = [cell.strip() for cell in line.split("\t")]
    several = (
        " " in cell and not is_value(cell) and all(map(is_value, cell.split())) for cell in cells
    )
    return len(cells) > 1 and any(several)
