"""What a stream reports. Times are µs from the stream's time origin."""

from typing import Literal, NotRequired, TypedDict

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.emitters import Emitter, Mode
from pdwkit.identities import Identity
from pdwkit.pulses import Pulses

# Emitters that only a flush has found are numbered from here, so that they take no id of the rest.
FIRST_PROVISIONAL_ID = 1_000_000_000


class Labelled(TypedDict):
    """Rows that have their emitter, or -1. Every row is in exactly one such event.

    `toa_us` and `features` have the rows' values, the latter in the order of `FEATURES`.
    """

    event: Literal["labelled"]
    rows: IntArray
    emitters: IntArray
    toa_us: FloatArray
    features: FloatArray


class _About(TypedDict):
    emitter: int
    toa_us: float
    provisional: NotRequired[bool]


class New(_About):
    """An emitter was first heard at `toa_us`."""

    event: Literal["new"]
    description: Emitter


class Updated(_About):
    """An emitter's description has changed, or a lost one is heard again."""

    event: Literal["updated"]
    description: Emitter


class Identified(_About):
    """The library's verdict on an emitter, or its best name, has changed."""

    event: Literal["identified"]
    identity: Identity


class ModeChanged(_About):
    """An emitter went over to `mode` at `toa_us`."""

    event: Literal["mode_changed"]
    mode: Mode


class Merged(_About):
    """All pulses of `emitter` belong to `into`."""

    event: Literal["merged"]
    into: int


class Split(_About):
    """These `rows`, labelled `emitter` before, belong to the new emitter `into`."""

    event: Literal["split"]
    into: int
    rows: IntArray


class Lost(_About):
    """An emitter has been silent since `toa_us`."""

    event: Literal["lost"]
    description: Emitter


class Summary(TypedDict):
    """The last event: the rows read, the faults among them, and the emitters remembered."""

    event: Literal["summary"]
    pulses: int
    rows_left_out: int
    late: int
    clock_resets: int
    time_origin_ns: str
    emitters: tuple[Emitter, ...]


News = New | Updated | Identified | ModeChanged | Merged | Split | Lost
Event = Labelled | News | Summary


def short_id(emitter: int) -> str:
    """Return an id as a person sees and types it.

    >>> short_id(7), short_id(FIRST_PROVISIONAL_ID + 7)
    ('7', 'p7')
    """
    return str(emitter) if emitter < FIRST_PROVISIONAL_ID else f"p{emitter - FIRST_PROVISIONAL_ID}"


def labelled(pulses: Pulses, emitters: IntArray) -> Labelled:
    """Return the event that gives pulses their emitters."""
    return Labelled(
        event="labelled",
        rows=pulses.rows,
        emitters=emitters,
        toa_us=pulses.toa_us,
        features=pulses.features,
    )
