"""Ctrl-C, SIGTERM and a hang-up as a request to stop. Importing this loads no numerical library."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# A supervisor that signals both us and our group, as `timeout` does, has asked only once.
_SAME_REQUEST_S = 1.0


@contextmanager
def stop_signals() -> Iterator[list[float]]:
    """Yield a list that gains the time of each signal. A second request has the usual effect."""
    times_s: list[float] = []
    is_main = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in _STOP_SIGNALS if is_main}
    # A closed terminal is a request too, except under nohup.
    if sys.platform != "win32" and is_main and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        usual[signal.SIGHUP] = signal.SIG_DFL

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        times_s.append(monotonic())
        if number in _STOP_SIGNALS and times_s[-1] - times_s[0] > _SAME_REQUEST_S:
            restore()
            signal.raise_signal(number)

    for number in usual:
        signal.signal(number, note)
    try:
        yield times_s
    finally:
        restore()
