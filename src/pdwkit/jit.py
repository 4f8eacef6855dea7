"""The one way in which we compile a function."""

import contextlib
import inspect
import logging
import os
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` at its first call, and keep the code on disk if any folder allows.

    It may make no array, and so has no reference counts to build or to keep. A helper from
    another file must call none from a third, or the cache would miss a change to that one.
    Division by zero gives inf or NaN, as in NumPy.
    """
    return _compile(function, _nrt=False)


def vector_kernel[F: Callable[..., Any]](function: F) -> F:
    """Like `kernel`, but it may make arrays, and reorder sums so that loops vectorise."""
    return _compile(function, fastmath={"reassoc", "contract", "arcp", "nsz"})


def helper[F: Callable[..., Any]](function: F) -> F:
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


def _compile[F: Callable[..., Any]](function: F, **options: object) -> F:
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    # It fails if neither the package's folder nor the user's cache is writable.
    with contextlib.suppress(RuntimeError):
        compiled._cache = _Cache(function)
    return cast(F, compiled)


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load code without first importing all that only the compiler needs: half a second."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Constants and helpers are compiled in, and their files may change while this stays."""
        names = self._py_func.__globals__
        constants = [each for name, each in names.items() if name.isupper()]
        numbers = tuple(repr(each) for each in constants if isinstance(each, int | float))
        helpers = (each.py_func for each in names.values() if isinstance(each, Dispatcher))
        files = sorted({inspect.getfile(each) for each in helpers})
        return super()._index_key(signature, codegen), numbers, tuple(map(os.path.getmtime, files))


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
