"""What a stream reports. Times are µs from the stream's time origin."""

from typing import Literal, TypedDict

from pdwkit.arrays import IntArray


class Labelled(TypedDict):
    """Rows that have their emitter, or -1. Every row is in exactly one such event."""

    event: Literal["labelled"]
    rows: IntArray
    emitters: IntArray


class New(TypedDict):
    """An emitter was first heard at `toa_us`."""

    event: Literal["new"]
    emitter: int
    toa_us: float


class Merged(TypedDict):
    """All pulses of `emitter` belong to `into`."""

    event: Literal["merged"]
    emitter: int
    toa_us: float
    into: int


class Split(TypedDict):
    """These `rows`, labelled `emitter` before, belong to the new emitter `into`."""

    event: Literal["split"]
    emitter: int
    toa_us: float
    into: int
    rows: IntArray


class Summary(TypedDict):
    """The last event, with the count of rows read."""

    event: Literal["summary"]
    pulses: int


Event = Labelled | New | Merged | Split | Summary
