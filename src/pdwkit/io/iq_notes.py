"""What a user should know about an extraction."""

from pdwkit.errors import PdwkitError
from pdwkit.extract.extractor import Extractor
from pdwkit.extract.raw import LONGEST_PULSE, SEGMENT
from pdwkit.io.messages import counted

# Noise does not come this close to full scale, but samples read in the wrong format do.
_IMPLAUSIBLE_FLOOR = 0.25
# Integer samples read as floats are no usable number more often than this.
_IMPLAUSIBLE_MISSING_SHARE = 0.5


def in_hertz(value: float, unit: str) -> str:
    """Return a frequency or a rate with its prefix.

    >>> in_hertz(433.92e6, "Hz"), in_hertz(250e3, "S/s")
    ('433.92 MHz', '250 kS/s')
    """
    power = sum(value >= 1000**n for n in (1, 2, 3))
    return f"{value / 1000**power:.10g} {' kMG'[power].strip()}{unit}"


def check_samples(extractor: Extractor, name: str) -> None:
    """Refuse what a finished extractor shows to have been no samples, or not of its datatype."""
    tally = extractor.tally
    if not tally.samples:
        raise PdwkitError(f"{name}: holds no samples. Check that the receiver recorded any.")
    if tally.missing_samples > _IMPLAUSIBLE_MISSING_SHARE * tally.samples:
        raise PdwkitError(
            f"{name}: read as {extractor.datatype}, most samples are no numbers. Check --format."
        )
    if extractor.encoding.dtype.kind != "f" and tally.lowest_floor > _IMPLAUSIBLE_FLOOR:
        raise PdwkitError(
            f"{name}: read as {extractor.datatype}, it is near full scale from end to end. "
            "Check --format, or lower the receiver's gain."
        )


def findings(extractor: Extractor) -> list[str]:
    """Return a sentence on what a finished extractor found, and one on each thing amiss."""
    tally, seconds = extractor.tally, extractor.tally.samples / extractor.rate_hz
    notes = [f"{counted(tally.pulses, 'pulse')} in {seconds:.4g} s."]
    longest_s = LONGEST_PULSE / extractor.rate_hz
    counts = {
        "clipped, so the amplitude is too low. Lower the receiver's gain": tally.clipped,
        "overlapped another, or had the envelope of several": tally.overlapped,
        f"had no width: begun or ended out of sight, or on for over {longest_s:.2g} s": tally.cut,
    }
    notes += [f"{counted(count, 'pulse')} {words}." for words, count in counts.items() if count]
    if tally.impulses:
        notes.append(f"{counted(tally.impulses, 'click')} left out: too short and weak to measure.")
    if tally.missing_samples:
        notes.append(f"{counted(tally.missing_samples, 'sample')} with no finite value: skipped.")
    if segments := extractor.floor.carrier_segments:
        carrier_s = min(segments * SEGMENT / extractor.rate_hz, seconds)
        notes.append(f"A carrier was on for {carrier_s:.3g} s. Weaker pulses under it are missed.")
    if extractor.pending:
        notes.append("The last sample is cut off, and was left out.")
    return notes
