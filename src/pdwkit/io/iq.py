"""What an IQ recording is, from its name and the user's options. Importing this is quick."""

import re
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pdwkit.io.options import hertz

STDIN = "-"
WAV, SIGMF = "wav", "sigmf"

# Each SigMF datatype of raw samples, with the other names that it has as a format or an extension.
_RAW_NAMES = {
    "cu8": "complex16u",
    "ci8": "cs8 sc8 complex16s",
    "ci16_le": "cs16 sc16 ci16 complex32s",
    "cf32_le": "cf32 fc32 cfile complex",
    "cf64_le": "cf64 fc64",
}
FORMATS = {
    **{name: kind for kind, names in _RAW_NAMES.items() for name in (kind, *names.split())},
    **dict.fromkeys(("wav", "rf64", "w64"), WAV),
    **dict.fromkeys(("sigmf", "sigmf-data"), SIGMF),
}
# These hold raw samples, of a kind that they do not tell.
_BARE_EXTENSIONS = ("iq", "raw")
_OTHER_HALF = {"sigmf-meta": "sigmf-data", "sigmf-data": "sigmf-meta"}

_GQRX = re.compile(r"gqrx_\d{8}_\d{6}_([1-9]\d*)_([1-9]\d*)_fc\.raw")
# Universal Radio Hacker writes a decimal point as an underscore: HackRF-433_920MHz-2_400MSps.
_URH_POINT = re.compile(r"(?<=-)(\d{1,3})_(?=\d{1,3}[kKMG](?:Hz-[\d_]+[kKMG]Sps|Sps))")
_QUANTITY = re.compile(
    r"(?<![^\W_])(?<!\d[.,])(\d{1,12}(?:[.,]\d{1,9})?)([kmg]?)(hz|sps|)(?![^\W_])", re.IGNORECASE
)


@dataclass(frozen=True, kw_only=True)
class Stretch:
    """Samples that were taken without a break or a retuning, from sample `first` of the file.

    `late_us` is the time that had gone by unrecorded before them.
    """

    first: int = 0
    centre_hz: float | None = None
    late_us: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Recording:
    """IQ samples that can be read once, with what their file says of them.

    `chunks` yields bytes of the SigMF `datatype`. `sigmf` has the global object and the captures
    that describe the file, and `first_index` is the number that they give its first sample.
    """

    datatype: str
    chunks: Callable[[], Generator[bytes]]
    samples: int | None = None
    rate_hz: float | None = None
    stretches: tuple[Stretch, ...] = (Stretch(),)
    time_zero_ns: int = 0
    first_index: int = 0
    sigmf: Mapping[str, Any] | None = None


def is_recording(path: str | Path, format: str | None = None) -> bool:
    """Tell a recording of IQ samples from a table of pulses.

    >>> is_recording("g001_433.92M_250k.cu8"), is_recording("a.bin", "cs16"), is_recording("a.csv")
    (True, True, False)
    """
    if format:
        return format.lower() in FORMATS
    return _extension(Path(path)) in (*FORMATS, *_BARE_EXTENSIONS)


def files_of(path: Path) -> tuple[Path, ...]:
    """Return a capture's file and, if that is one half of SigMF, the other."""
    other = _OTHER_HALF.get(_extension(path))
    return (path, path.with_suffix(f".{other}")) if other else (path,)


def format_in_name(path: Path) -> str | None:
    """Return the SigMF datatype, `WAV` or `SIGMF`, if the file's name tells."""
    if _GQRX.fullmatch(path.name):
        return "cf32_le"
    return SIGMF if _extension(path) == "sigmf-meta" else FORMATS.get(_extension(path))


def settings_in_name(path: Path) -> tuple[set[float], set[float]]:
    """Return the centre frequencies and the sample rates in a file's name, in Hz.

    As in rtl_433, a bare M marks a frequency and a bare k a rate.

    >>> settings_in_name(Path("g001_433.92M_250k.cu8"))
    ({433920000.0}, {250000.0})
    >>> settings_in_name(Path("SDRSharp_20240101_120000Z_1090000kHz_IQ.wav"))
    ({1090000000.0}, set())
    """
    if gqrx := _GQRX.fullmatch(path.name):
        return {float(gqrx[1])}, {float(gqrx[2])}
    centres: set[float] = set()
    rates: set[float] = set()
    for number, prefix, unit in _QUANTITY.findall(_URH_POINT.sub(r"\1.", path.stem)):
        digits = number.replace(",", ".")
        if float(digits) and (unit or prefix in ("k", "K", "M", "G")):
            is_rate = unit.lower() == "sps" or (not unit and prefix in "kK")
            (rates if is_rate else centres).add(hertz(digits + prefix, "name"))
    return centres, rates


def _extension(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")
