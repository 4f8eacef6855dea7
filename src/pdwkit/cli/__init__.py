"""The `pdwkit` command. A command's module loads when it runs, and its libraries later still."""

import logging
import sys

from cyclopts import App, CycloptsError, Parameter

from pdwkit.errors import PdwkitError, UsageError
from pdwkit.files import tidy_on_sigterm
from pdwkit.heap import collect_seldom
from pdwkit.stdout import drop_stdout

_COMMANDS = {
    "analyze": "Sort pulses by emitter, then describe and identify each emitter.",
    "extract": "Find the pulses in an IQ recording.",
    "library": "Keep a library of known emitters.",
    "reproduce": "Run a paper's experiments, our figures beside theirs.",
    "score": "Compare results, or anyone's labels, with the truth.",
    "simulate": "Make a labelled capture from a scene.",
    "stream": "Do the same as analyze on a live source.",
    "train": "Train a pattern model.",
    "tune": "Search for box thresholds or model settings.",
}

app = App(
    name="pdwkit",
    help="Turn a jumble of received radar pulses into a list of emitters.",
    default_parameter=Parameter(negative_iterable=()),
)
for _name, _summary in _COMMANDS.items():
    app.command(f"pdwkit.cli.{_name}:{_name}", name=_name, help=_summary)


class _Notes(logging.Handler):
    """Prints to whatever stderr is at the time, which a progress bar may have wrapped."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


_NOTES = _Notes()


def main(arguments: list[str] | None = None) -> int:
    """Run a command and return its exit status."""
    collect_seldom()
    log = logging.getLogger("pdwkit")
    log.setLevel(logging.INFO)
    log.addHandler(_NOTES)
    try:
        with tidy_on_sigterm():
            app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
        sys.stdout.flush()
    except CycloptsError as error:
        print(error, file=sys.stderr)
        return 2
    except PdwkitError as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except BrokenPipeError:  # the reader has had enough, as `head` does
        drop_stdout()
    except OSError as error:  # named files are reported where they are used, which leaves stdout
        print(
            f"The run failed ({error}). Check the disk and where the output goes.", file=sys.stderr
        )
        drop_stdout()
        return 1
    return 0
