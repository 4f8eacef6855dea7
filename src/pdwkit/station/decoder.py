"""A source's bytes as tables of pulses, whichever format they have."""

import codecs
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from pdwkit.errors import PdwkitError, UsageError
from pdwkit.extract.extractor import Extractor
from pdwkit.io import iq
from pdwkit.io.formats import (
    ARROW_STREAM_MAGIC,
    FORMATS,
    GZIP_MAGIC,
    TEXT_MODULES,
    WAV_MAGIC,
    ZIP_MAGIC,
)
from pdwkit.io.options import ReadOptions
from pdwkit.io.table import Table
from pdwkit.station.arrow import ArrowDecoder
from pdwkit.station.text import TextDecoder

TEXT_FORMATS = tuple(name for module in TEXT_MODULES for name in FORMATS[module][1].split())
_ARROW_FORMATS = ("arrow", "arrows", "ipc")
_MAGIC_BYTES = 4
_BINARY = [each for key in FORMATS if key not in TEXT_MODULES for each in FORMATS[key][2]]
_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# How files start that can only be read whole.
_WHOLE = tuple(
    magic[:_MAGIC_BYTES]
    for magic in (*_BINARY, GZIP_MAGIC, ZIP_MAGIC, *WAV_MAGIC, *_UTF16)
    if magic != ARROW_STREAM_MAGIC
)
_PULSE_COLUMNS = ("toa_us", "rf_mhz", "pw_us", "pa_db")
_ADVICE = "Send CSV or JSON Lines in UTF-8, an Arrow stream, or samples with --format and --rate."


def can_be_cut(start: bytes) -> bool:
    """Return whether a table that starts so can be read a piece at a time."""
    return not start.startswith(_WHOLE)


@dataclass
class Decoder:
    """Samples are known by the options, and the other formats by their first bytes."""

    samples: Extractor | None = None
    arrow: ArrowDecoder | None = None
    text: TextDecoder | None = None
    start: bytes = b""
    is_arrow: bool | None = None
    has_changed: bool = False
    """Whether ZeroMQ's senders have had more than one header or schema between them."""

    @classmethod
    def of(cls, options: ReadOptions, path: Path | None, name: str) -> Decoder:
        """Return the decoder for a source, of whose name `path` may tell something."""
        stated = options.format and options.format.lower()
        kind = iq.FORMATS.get(stated) if stated else path and iq.format_in_name(path)
        if kind in (iq.WAV, iq.SIGMF) or not (
            kind or stated in (None, *TEXT_FORMATS, *_ARROW_FORMATS)
        ):
            raise UsageError(f"{name}: {stated or kind} cannot be read as it comes. {_ADVICE}")
        if not kind:
            return cls()
        rates = iq.settings_in_name(path)[1] if path else set()
        if not options.rate_hz and len(rates) != 1:
            raise UsageError(f"{name}: the sample rate is not known. Add it, as in --rate 2.4M.")
        return cls(samples=Extractor(kind, options.rate_hz or rates.pop()))

    @property
    def bad_lines(self) -> int:
        """How many lines have been skipped."""
        return self.text.bad_lines if self.text else 0

    @property
    def shape(self) -> object:
        """The header or the schema in force, to compare with another decoder's."""
        return self.arrow.schema if self.is_arrow and self.arrow else self.text and self.text.shape

    @property
    def text_in_use(self) -> TextDecoder | None:
        """The decoder of text, if rows of text are what comes next."""
        return (
            self.text if self.is_arrow is False and self.text and not self.text.at_start else None
        )

    def go_on_from(self, other: Decoder) -> None:
        """Take over what belongs to the whole stream, from another sender's decoder."""
        self.has_changed = other.has_changed
        if theirs := other.text:
            self.text = own = self.text or TextDecoder()
            own.bad_lines, own.keys, own.unused_keys = (
                theirs.bad_lines,
                theirs.keys,
                theirs.unused_keys,
            )

    def push(self, data: bytes, name: str, options: ReadOptions) -> Iterator[Table]:
        """Take more bytes, and yield the pulses that they complete."""
        if self.samples:
            yield _of_samples(self.samples.push(data), name)
            return
        if self.is_arrow is None:
            data = self.start = self.start + data
            if len(data) < _MAGIC_BYTES:
                return
            self._choose(name)
        if self.is_arrow and self.arrow:
            yield from (Table(name=name, frame=frame) for frame in self.arrow.push(data, name))
        elif self.text:
            yield from self.text.push(data, name, options, last=False)

    def cut(self, name: str) -> None:
        """Drop what is unfinished: the next bytes start anew, perhaps in another format."""
        self.start, self.is_arrow = b"", None
        if self.samples:
            pending, size = self.samples.pending, 2 * self.samples.encoding.dtype.itemsize
            self.samples.pending = pending[: len(pending) - len(pending) % size]
        if self.text:
            self.text.cut(name)
        if self.arrow and self.arrow.cut():
            _tell_of_a_cut_batch(name)

    def finish(self, name: str, options: ReadOptions) -> Iterator[Table]:
        """Yield what the end of the source completes."""
        if self.start.strip():
            yield from self.push(b"\n" * _MAGIC_BYTES, name, options)
        if self.samples:
            yield _of_samples(self.samples.finish(), name)
            self.samples = Extractor(self.samples.datatype, self.samples.rate_hz)
        elif self.is_arrow:
            if self.arrow and self.arrow.cut():
                _tell_of_a_cut_batch(name)
        elif self.text:
            yield from self.text.push(b"", name, options, last=True)

    def _choose(self, name: str) -> None:
        start, self.start = self.start, b""
        if start.startswith(ARROW_STREAM_MAGIC):
            self.arrow, self.is_arrow = ArrowDecoder(), True
        elif can_be_cut(start) and not _is_binary(start[:4096]):
            self.text, self.is_arrow = self.text or TextDecoder(), False
        else:
            raise PdwkitError(f"{name}: is in no format that can be read as it comes. {_ADVICE}")


def _tell_of_a_cut_batch(name: str) -> None:
    logging.getLogger("pdwkit").warning("%s: an Arrow batch was cut off, and is lost.", name)


def _is_binary(start: bytes) -> bool:
    """Text may have a stray byte or another encoding's letters; samples are full of such."""
    return 4 * sum(not (32 <= byte < 127 or byte in b"\t\r\n") for byte in start) > len(start) + 256


def _of_samples(pulses: pl.DataFrame, name: str) -> Table:
    frame = pulses.select(_PULSE_COLUMNS)
    return Table(name=name, frame=frame, frequency_kind="offset", may_wrap=False)
