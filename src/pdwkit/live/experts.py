"""The stages of a stream, with a library that may change while it runs."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pdwkit.emitters import Emitter
from pdwkit.errors import PdwkitError
from pdwkit.identify.library import load_library
from pdwkit.identities import BUILT_IN
from pdwkit.options import Options
from pdwkit.readings import FrequencyKind
from pdwkit.recognize.describer import Describer
from pdwkit.recognize.modes import Memo
from pdwkit.stages import Stages

# Enough emitters to tell which of the library's corrections fits this receiver.
_WITNESSES = 16
# Descriptions of runs of pulses, kept so that a renewal works only on the runs that have changed.
_KNOWN_RUNS = 2048


class Experts:
    """All that a stream consults and does not store."""

    def __init__(self, options: Options) -> None:
        # A stream may start with no library, and have its emitters named as they come.
        path = options.library
        is_to_come = path and str(path) != BUILT_IN and not Path(path).exists()
        self.stages = Stages(
            replace(options, library=None, receiver=None) if is_to_come else options
        )
        self.stages.options = options
        self.frequency_kind: FrequencyKind | None = None
        self._stamp: object = None
        self._known: Memo = {}

    def reload_library(self) -> bool:
        """Read the library if its file has changed since the last call, and say whether it had."""
        options = self.stages.options
        if not options.library:
            return False
        try:
            status = Path(options.library).stat()
            stamp: object = (status.st_ino, status.st_size, status.st_mtime_ns)
        except OSError:
            stamp = ()
        if stamp == self._stamp:
            return False
        self._stamp = stamp
        try:
            self.stages.library = load_library(options.library, options.receiver)
        except PdwkitError as error:
            state = "stays as last read" if self.stages.library else "is read once it is there"
            logging.getLogger("pdwkit").warning("The library %s. %s", state, error)
            return False
        return True

    def described(self, describer: Describer, ids: Sequence[int]) -> list[Emitter]:
        """Describe emitters, all in one go, as that is much the cheapest."""
        for key in list(islice(self._known, max(len(self._known) - _KNOWN_RUNS, 0))):
            del self._known[key]
        return describer.emitters(ids, self.stages.model, self._known)

    def identified(
        self, emitters: Sequence[Emitter], on_air: Sequence[Emitter]
    ) -> Sequence[Emitter]:
        """Name emitters. Others that are on the air have a say in the choice of a correction."""
        library = self.stages.library
        witnesses = on_air[:_WITNESSES] if library and library.chooses_correction else ()
        named = self.stages.identified([*emitters, *witnesses], self.frequency_kind)
        return named[: len(emitters)]
