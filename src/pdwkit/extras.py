"""Libraries that only some users install."""

from collections.abc import Iterator
from contextlib import contextmanager

from pdwkit.errors import PdwkitError

_LIBRARIES = {
    "cluster": {"dask", "distributed"},
    "zmq": {"zmq"},
    "plots": {"matplotlib"},
    "train": {"matplotlib", "optuna", "tomli_w", "torch"},
}


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Turn a failed import of one of `extra`'s libraries into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        library = (error.name or "").partition(".")[0]
        if library not in _LIBRARIES[extra]:
            raise
        raise PdwkitError(
            f"This needs {library}, which is not installed. "
            f'In the clone of pdwkit, run: pip install ".[{extra}]"'
        ) from error
