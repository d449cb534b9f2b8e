"""Compilation of the inner loops."""

from collections.abc import Callable
from typing import Any

import numba

# These let sums be vectorised and leave NaN and infinity their meaning.
_REORDERING = {"reassoc", "contract", "nsz", "arcp"}


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, and keep the code on disk where a cache folder can be written."""
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except (RuntimeError, OSError):
        return numba.njit(**options)(function)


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
