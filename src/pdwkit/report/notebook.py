"""A result as a notebook shows it."""

from collections.abc import Sequence

from pdwkit.emitters import Emitter
from pdwkit.readings import Reading
from pdwkit.report.templates import render

# A notebook keeps its output in its own file, which a longer table would bloat.
_MOST_ROWS = 100


def summary_html(reading: Reading, emitters: Sequence[Emitter]) -> str:
    """Return the headline and the table as a fragment, with no script, styled by the notebook."""
    return render("notebook.html", reading, emitters, shown=min(len(emitters), _MOST_ROWS))
