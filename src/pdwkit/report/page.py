"""`report.html`: one page that holds its own data, styles and scripts."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.resources import files
from itertools import islice
from pathlib import PurePath
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.emitters import Description, Emitter
from pdwkit.evaluate.scores import encode, score
from pdwkit.pulses import PA, RF, Pulses
from pdwkit.readings import Reading
from pdwkit.recognize.overlay import fitted
from pdwkit.report import facts, words
from pdwkit.report.sampling import Sample, modes_of, sample
from pdwkit.report.templates import render

_FEATURE_KEYS = ("rf", "pw", "pa", "aoa")
_SCRIPTS = (
    "axes.js",
    "plot.js",
    "capture.js",
    "detail.js",
    "table.js",
    "choice.js",
    "overview.js",
    "page.js",
)


def render_page(
    reading: Reading,
    emitters: Sequence[Emitter],
    batches: Iterable[Pulses],
    labels: IntArray,
    *,
    truth: Any = None,
) -> str:
    """Return the page. `batches` are in time order; `labels` and `truth` are by input row."""
    # The page gets mailed, and the folders of the user's machine are no one else's business.
    reading = replace(reading, name=PurePath(reading.name).name)
    unassigned, _ = words.unassigned_pulses(emitters, reading)
    codes = None if truth is None else encode(truth)[0]
    result = None if truth is None else score(truth, labels)
    drawn = sample(emitters, unassigned, batches, labels, codes)
    modes = [mode for emitter in emitters for mode in modes_of(emitter)]
    runs = [run for own in drawn.runs for run in own]
    shown = map(_mode, modes, runs, fitted(runs, modes), strict=True)
    data = {
        "offsets": reading.frequency_kind == "offset",
        "unassigned": unassigned,
        "starts": np.searchsorted(drawn.slots, np.arange(len(emitters) + 2)).tolist(),
        "onAirSpan": drawn.span_us,
        "t": _base64(drawn.pulses.toa_us.astype("<f8")),
        "columns": {
            "interval": _packed(np.where(drawn.slots < len(emitters), drawn.intervals_us, np.nan)),
            **{k: _packed(drawn.pulses.features[:, i]) for i, k in enumerate(_FEATURE_KEYS)},
        },
        "emitters": [
            _emitter(emitter, slot, drawn) | {"modes": list(islice(shown, len(drawn.runs[slot])))}
            for slot, emitter in enumerate(emitters)
        ],
        "truth": None if codes is None else _base64(codes[drawn.pulses.rows].astype("<i4")),
        "trueNames": [str(match.truth) for match in result.matches] if result else [],
    }
    assets = files("pdwkit.report") / "assets"
    return render(
        "page.html",
        reading,
        emitters,
        name=reading.name or "a capture",
        tiles=facts.tiles(emitters, reading),
        how_read=facts.how_read(reading),
        notes=reading.notes,
        drawn=len(drawn.pulses),
        pulses=unassigned + sum(emitter.pulses for emitter in emitters),
        score=result,
        percent=words.percent,
        # With no "<" in it, nothing in the data can end its script element.
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
        style=(assets / "page.css").read_text(encoding="utf-8"),
        script="\n".join((assets / name).read_text(encoding="utf-8") for name in _SCRIPTS),
    )


def _emitter(emitter: Emitter, slot: int, drawn: Sample) -> dict[str, object]:
    identity, scan = emitter.identity, drawn.scans.get(slot)
    thinned = np.ptp(drawn.slots.searchsorted([slot, slot + 1])) < emitter.pulses
    known = words.naming(identity) if identity and identity.status == "known" else None
    group = emitter.group if isinstance(emitter.group, str | None) else f"group {emitter.group}"
    return {
        "id": emitter.id,
        "name": known or group,
        "pulses": emitter.pulses,
        "rf": emitter.rf_mhz,
        "sentence": words.sentence(emitter),
        "identity": identity,
        "onAir": _base64(np.packbits(drawn.on_air[:, slot])) if thinned else None,
        "scanPeriod": emitter.scan_period_us,
        "scan": scan and {"t": _packed(scan.toa_us), "pa": _packed(scan.features[:, PA])},
    }


def _mode(mode: Description, run: Pulses, pattern: FloatArray) -> dict[str, object]:
    interval_us, rf_mhz = pattern
    cycles = [mode.pri_period_pulses, mode.rf_period_pulses, sum(mode.pri_dwell_pulses or ())]
    return {
        "sentence": words.sentence(mode),
        "facts": facts.measurements(mode),
        "cycle": max(cycle or 0 for cycle in cycles),
        "t": _base64(run.toa_us.astype("<f8")),
        "rf": _packed(run.features[:, RF]),
        "fittedInterval": _packed(interval_us),
        "fittedRf": _packed(rf_mhz),
        "intervalBand": mode.pri_range_us if mode.pri_pattern == "jitter" else None,
        "rfBand": mode.rf_range_mhz if mode.rf_pattern == "agile" else None,
        "rfLevels": mode.rf_levels_mhz,
    }


def _packed(values: FloatArray) -> tuple[float, str] | None:
    """Return a base and 32-bit offsets from it, which keep Hz on a carrier of many GHz."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return None
    base = float(finite[np.abs(finite).argmin()])
    with np.errstate(over="ignore"):
        return base, _base64((values - base).astype("<f4"))


def _base64(array: NDArray[Any]) -> str:
    return base64.b64encode(array.tobytes()).decode()
