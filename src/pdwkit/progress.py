"""How long work says how far it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with the name of a step, the units done, and the units in all when that is known."""


def silent(step: str, done: int, total: int | None) -> None:
    """Ignore progress."""
