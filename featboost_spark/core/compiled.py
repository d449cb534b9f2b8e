"""Compilation of the inner loops."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

from featboost_spark.core.environment import variables

# These let sums be vectorised and leave NaN and infinity their meaning.
_REORDERING = {"reassoc", "contract", "nsz", "arcp"}
_ZIPPED = not Path(__file__).exists()
_decorating = threading.Lock()


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, and keep the code on disk where a cache folder can be written."""
    options = {"nogil": True, "error_model": "numpy", **options}
    for home in _cache_homes():
        # numba reads the user's cache folder from the environment, as a function is decorated.
        moved = {"XDG_CACHE_HOME": home} if home else {}
        with suppress(RuntimeError, OSError), _decorating, variables(moved):
            kernel = numba.njit(cache=True, **options)(function)
            if _ZIPPED:  # For a zip, numba would try its folder only at the first call.
                Path(kernel.stats.cache_path).mkdir(parents=True, exist_ok=True)
            return kernel
    return numba.njit(**options)(function)


def _cache_homes() -> Iterator[str | None]:
    """What to try as the user's cache folder, in order. None leaves the choice to numba."""
    if _ZIPPED:
        # numba ignores NUMBA_CACHE_DIR for a zip, and keys its cache by the zip's path. That is
        # new in every Spark application, so the cache goes where Spark deletes it afterwards.
        parents = [os.getenv("NUMBA_CACHE_DIR"), os.getenv("SPARK_LOCAL_DIRS", "").split(",")[0]]
    else:
        yield None
        parents = []
    for parent in [*filter(None, parents), None]:
        if folder := _private_folder(parent):
            yield folder


@cache
def _private_folder(parent: str | None) -> str | None:
    """A folder in `parent`, or in the temporary one, that no other user can put code into."""
    try:
        folder = Path(parent or tempfile.gettempdir(), f"featboost-kernels-{os.getuid()}")
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.lstat()
    except (OSError, AttributeError):  # Windows has no getuid.
        return None
    return str(folder) if status.st_uid == os.getuid() and not status.st_mode & 0o022 else None


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that is compiled as part of its callers."""
    return numba.njit(inline="always")(function)


def vectorised(function: Callable[..., Any]) -> Any:
    """Like `compiled`, and the compiler may reorder floating-point sums."""
    return compiled(function, fastmath=_REORDERING)


def warm_up() -> None:
    """Do the set-up that numba otherwise does at a process's first compiled call."""
    _nothing()


@compiled
def _nothing() -> None:
    pass


def without_allocation(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a loop that allocates nothing, so that it need not count references to arrays."""
    # numba has no public option for this, and counting would take most of such a loop's time.
    return compiled(function, _nrt=False, **options)
