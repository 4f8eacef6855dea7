"""The `pdwkit` command. A command's module loads when it runs, and its libraries later still."""

import logging
import os
import sys

from cyclopts import App, CycloptsError

from pdwkit.errors import PdwkitError, UsageError

_COMMANDS = {
    "analyze": "Sort pulses by emitter, then describe and identify each emitter.",
    "extract": "Find the pulses in an IQ recording.",
    "score": "Compare results, or anyone's labels, with the truth.",
    "simulate": "Make a labelled capture from a scene.",
    "stream": "Do the same as analyze on a live source.",
    "train": "Train a pattern model.",
    "tune": "Search for box thresholds or model settings.",
}
_EXPERIMENTS = {
    "pipeline": "The batch streaming pipeline's tables and figures.",
    "transfer": "The transfer and online learning experiments.",
}

app = App(name="pdwkit", help="Turn a jumble of received radar pulses into a list of emitters.")
for _name, _summary in _COMMANDS.items():
    app.command(f"pdwkit.cli.{_name}:{_name}", name=_name, help=_summary)
app.command("pdwkit.cli.library:app", name="library", help="Keep a library of known emitters.")
_reproduce = App(name="reproduce", help="Run a paper's experiments, our figures beside theirs.")
for _name, _summary in _EXPERIMENTS.items():
    _reproduce.command(f"pdwkit.cli.reproduce_{_name}:{_name}", name=_name, help=_summary)
app.command(_reproduce)


class _Notes(logging.Handler):
    """Prints to whatever stderr is at the time, which a progress bar may have wrapped."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


_NOTES = _Notes()


def main(arguments: list[str] | None = None) -> int:
    """Run a command and return its exit status."""
    log = logging.getLogger("pdwkit")
    log.setLevel(logging.INFO)
    log.addHandler(_NOTES)
    try:
        app(arguments, exit_on_error=False, result_action="return_value")
        sys.stdout.flush()
    except CycloptsError:
        return 2
    except PdwkitError as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
