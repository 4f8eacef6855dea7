"""How an input was understood."""

from dataclasses import dataclass
from typing import Literal

FrequencyKind = Literal["carrier", "offset"]


@dataclass(frozen=True)
class ColumnUse:
    """The input column that gave a field (`toa`, `rf`, `pw`, `pa` or `aoa`), and its unit."""

    field: str
    column: str
    unit: str


@dataclass(frozen=True)
class Restart:
    """From `row` (counted from 0) up to the next restart, `shift_ticks` is added to each time."""

    row: int
    shift_ticks: float


@dataclass(frozen=True)
class Reading:
    """What was read, and all that is needed to read it the same way again.

    `centre_mhz` was added to each frequency. The time column counts from `time_zero_ns`, and
    starts again after `wrap_ticks` and at the `restarts`. A tick is the column's own unit.
    """

    name: str = ""
    rows: int = 0
    rows_left_out: int = 0
    time_origin_ns: int = 0
    frequency_kind: FrequencyKind | None = None
    columns: tuple[ColumnUse, ...] = ()
    notes: tuple[str, ...] = ()
    centre_mhz: float | None = None
    time_zero_ns: int = 0
    wrap_ticks: float | None = None
    restarts: tuple[Restart, ...] = ()
