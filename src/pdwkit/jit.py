"""The one way in which we compile a function."""

import functools
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile `function` at its first call, and keep the code on disk if any folder allows.

    It may make no array, and so has no reference counts to build or to keep. The cache does not
    notice a change in another file, so it calls only helpers of its own module. Division by zero
    gives inf or NaN, as in NumPy.
    """
    return _compile(function, _nrt=False)


def vector_kernel(function: F) -> F:
    """Like `kernel`, but it may make arrays, and reorder sums so that loops vectorise."""
    return _compile(function, fastmath={"reassoc", "contract", "arcp", "nsz"})


def helper(function: F) -> F:
    """Compile a function that only kernels call: quicker to build, as Python cannot call it."""
    compiled = numba.njit(
        error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False
    )(function)
    # Left alone, numba compiles it once more for each integer constant that a caller passes.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: resolve(
        [numba.types.unliteral(kind) for kind in args], keywords
    )
    return cast(F, compiled)


def _compile(function: F, **options: object) -> F:
    njit = functools.partial(
        numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    try:
        return cast(F, njit(cache=True)(function))
    except RuntimeError:  # neither the package's folder nor the user's cache is writable
        return cast(F, njit(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the wait, once. Code that comes from the cache raises no such event."""

    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("pdwkit."):
            self.told = True
            logging.getLogger("pdwkit").info("First run: compiling for this machine.")

    def on_end(self, ended: Any) -> None:
        """Nothing to say."""


event.register("numba:compile", _CompileNotice())
