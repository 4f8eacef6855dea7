"""HTML from the templates in assets/, with users' text escaped."""

import functools
from collections.abc import Sequence

import jinja2

from pdwkit.emitters import Emitter
from pdwkit.readings import Reading
from pdwkit.report.table import emitter_columns
from pdwkit.report.words import headline, sentence


def render(template: str, reading: Reading, emitters: Sequence[Emitter], **values: object) -> str:
    """Fill a template that holds the table of emitters."""
    return (
        _environment()
        .get_template(template)
        .render(
            headline=headline(emitters, reading),
            columns=emitter_columns(emitters),
            sentences=[sentence(emitter) for emitter in emitters],
            **values,
        )
    )


@functools.cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("pdwkit.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
