"""How a process that works for the command takes memory, and gives it back."""

import atexit
import ctypes
import gc
import platform
import sys

# glibc's numbers for its settings.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
# As high as glibc lets the threshold rise by itself.
_LARGEST_KEPT_BYTES = 32 << 20
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def collect_seldom() -> None:
    """Spare the collector most of its walks over all that numba made: 0.1 s each."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # whose parts would report what is left as leaks
        gc.freeze()


def share_one_heap() -> None:
    """glibc gives each thread a heap that keeps its own peak: 100 MB more on a fast source."""
    _set(_ARENA_MAX, 1)


def reuse_freed_arrays() -> None:
    """Have glibc keep freed arrays. Fresh pages slow an analysis, under Dask by a third."""
    _set(_MMAP_THRESHOLD, _LARGEST_KEPT_BYTES)
    _set(_TRIM_THRESHOLD, 2 * _LARGEST_KEPT_BYTES)


def _set(setting: int, value: int) -> None:
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(setting, value)
