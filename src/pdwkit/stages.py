"""The three stages as the options set them up, for a file and for a stream alike."""

from collections.abc import Iterable
from dataclasses import replace

from pdwkit.deinterleave.sorter import Sorter
from pdwkit.emitters import Emitter
from pdwkit.identify.library import load_library
from pdwkit.options import Options
from pdwkit.readings import FrequencyKind
from pdwkit.recognize.models import load_model
from pdwkit.settings import Settings, load_settings


class Stages:
    """Loads every file that the options name at once, so that a bad one fails before the work."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.settings = load_settings(options.settings) if options.settings else Settings()
        self.model = load_model(options.model) if options.model else None
        self.library = load_library(options.library, options.receiver) if options.library else None

    def new_sorter(self) -> Sorter:
        """Return a deinterleaver that has seen nothing."""
        options, settings = self.options, self.settings
        if not options.uses_box:
            return Sorter.by_auto(options.min_pulses, options.batch)
        return Sorter.by_box(
            settings.thresholds | options.thresholds,
            int(options.min_pulses or settings.min_pulses),
            int(options.batch or settings.batch),
        )

    def identified(
        self, emitters: Iterable[Emitter], kind: FrequencyKind | None
    ) -> tuple[Emitter, ...]:
        """Return the emitters with what the library says of each."""
        emitters = tuple(emitters)
        if self.library is None:
            return emitters
        identities = self.library.identify(emitters, kind)
        return tuple(
            replace(emitter, identity=identity)
            for emitter, identity in zip(emitters, identities, strict=True)
        )
