"""`pdwkit stream` in a process of its own, and pulses to send it."""

import json
import queue
import signal
import subprocess
import sys
import threading

import numpy as np
import polars as pl
import pytest

# Long enough for a first run to compile on a busy machine.
PATIENCE_S = 90
_STEPS = np.arange(1500)
PULSES = pl.concat(
    pl.DataFrame({"toa_us": _STEPS * pri_us, "rf_mhz": rf_mhz + _STEPS % 3 / 10})
    for pri_us, rf_mhz in [(1000.0, 3050), (990.0, 9410)]
).sort("toa_us")


class Running:
    """The command in a process of its own, with its lines of output as they come."""

    def __init__(self, *arguments):
        command = [sys.executable, "-m", "pdwkit", "stream", "--flush", "0.1", *map(str, arguments)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(command, **pipes)
        self.lines = {name: queue.Queue() for name in ("stdout", "stderr")}
        for name in self.lines:
            threading.Thread(target=self._read, args=(name,), daemon=True).start()

    def _read(self, name):
        for line in getattr(self.process, name):
            self.lines[name].put(line.decode())
        self.lines[name].put(None)

    def line_with(self, text, name="stdout"):
        passed = []
        while (line := self.lines[name].get(timeout=PATIENCE_S)) is not None:
            if text in line:
                return line
            passed.append(line)
        pytest.fail(f"no {text!r} came: {[*passed, *self.lines['stderr'].queue]}")

    def port(self):
        line = self.line_with("Listening on", "stderr")
        assert "://127.0.0.1:" in line
        return int(line.rpartition(":")[2].strip(".\n"))

    def heard(self, pulses):
        """Wait until an emitter is described with about so many pulses, if only when lost."""
        while True:
            event = json.loads(self.line_with('"description"'))
            if event["description"]["pulses"] > 0.98 * pulses:
                return event

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        summary = json.loads(self.line_with('"summary"'))
        assert self.process.wait(PATIENCE_S) == 0
        return summary
