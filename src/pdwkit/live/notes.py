"""Notes on faults that may recur without end."""

import logging

TOLD_EACH = 5


def note_fault(text: str, before: int, after: int) -> None:
    """Warn of the first few faults of a kind, then once for each doubling of their count."""
    if after > before and (before < TOLD_EACH or after.bit_length() > before.bit_length()):
        logging.getLogger("pdwkit").warning("%s%s", text, f" ({after:,} so far)" * (after > 1))
