"""Users' text inside a one-line message."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pdwkit.errors import PdwkitError

_LONGEST_TEXT = 60
_LONGEST_LIST = 12


def printable(text: object) -> str:
    """Return text with line ends and a terminal's control codes spelt out."""
    if (whole := str(text)).isprintable():
        return whole
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in whole)


def quoted(text: object) -> str:
    """Return a name or a value in quotes, cut short if it is long."""
    whole = str(text)
    return f'"{printable(whole[:_LONGEST_TEXT])}{"..." * (len(whole) > _LONGEST_TEXT)}"'


def listed(texts: Sequence[object]) -> str:
    """Return the first few names, each in quotes."""
    return ", ".join(map(quoted, texts[:_LONGEST_LIST])) + ", ..." * (len(texts) > _LONGEST_LIST)


def option(flag: str, value: str) -> str:
    """Return an option as it can be pasted into a shell."""
    return f"--{flag} {printable(shlex.quote(value))}"


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 row" and "2,000 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def cause_of(error: BaseException) -> str:
    """Return the start of a library's message."""
    first_line = str(error).strip().partition("\n")[0]
    return printable(first_line[: 2 * _LONGEST_TEXT]) or type(error).__name__


@contextmanager
def reading_errors(name: str, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged input into our own error."""
    from polars.exceptions import PanicException

    try:
        yield
    except PdwkitError, MemoryError:
        raise
    # Each format's library has errors of its own, and damage reaches some that it never meant.
    except (Exception, PanicException) as error:
        if isinstance(error, OSError) and error.strerror and error.filename:
            problem = f"cannot be read ({error.strerror}). Check the path and its permissions."
        else:
            problem = f"is cut off, damaged or not {kind} ({cause_of(error)}). Export it again."
        raise PdwkitError(f"{name}: {problem}") from error
