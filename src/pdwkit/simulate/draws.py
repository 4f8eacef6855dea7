"""Drawing a number from a range."""

import math
from collections.abc import Sequence

from numpy.random import Generator

from pdwkit.simulate.scene import Count, Value, span


def evenly(rng: Generator, value: Value) -> float:
    """Draw a place, such as a frequency or a bearing: all values are equally likely."""
    low, high = span(value)
    return low + (high - low) * rng.random()


def by_ratio(rng: Generator, value: Value) -> float:
    """Draw a size, such as an interval or a width: all octaves are equally likely."""
    low, high = span(value)
    return low * math.pow(high / low, rng.random()) if low > 0 else evenly(rng, value)


def whole(rng: Generator, count: Count) -> int:
    """Draw a count, both ends included, small ones more often."""
    low, high = span(count)
    return int(min(by_ratio(rng, (low, high + 1)), high))


def one_of[T](rng: Generator, choices: Sequence[T]) -> T:
    """Draw one of `choices`."""
    return choices[int(rng.random() * len(choices))]
