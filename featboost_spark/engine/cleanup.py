"""Freeing the caches and broadcasts that outlive the call that made them.

Spark's cleaner drops an RDD or a broadcast once the JVM has no reference to it, but only after a
garbage collection there, and it never deletes the driver's file of a PySpark broadcast.
"""

import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from pyspark import Broadcast, SparkContext

from featboost_spark.engine import private

_POLL_SECONDS = 1.0

_actions: SimpleQueue[tuple[Callable[[], None], threading.Event]] = SimpleQueue()
_watched: dict[Path, Any] = {}  # A broadcast's file, and a weak reference to it in the JVM.
_starting = threading.Lock()
_thread = threading.Thread(target=lambda: _work(), name="featboost-cleanup", daemon=True)


def delete_file_after(context: SparkContext, broadcast: Broadcast) -> None:
    """Delete this broadcast's file once the JVM has collected the broadcast."""
    _watched[private.broadcast_file(broadcast)] = private.weak_reference(context, broadcast)
    _start()


def when_dropped(owner: object, action: Callable[[], None]) -> weakref.finalize:
    """Call `action` once Python has collected `owner`. `detach()` on the result cancels that."""
    _start()
    finalizer = weakref.finalize(owner, _hand_over, action)
    finalizer.atexit = False
    return finalizer


def _hand_over(action: Callable[[], None]) -> None:
    # A finalizer can interrupt its thread's call to the JVM, so another thread makes the calls.
    done = threading.Event()
    _actions.put((action, done))
    if threading.current_thread() is not _thread:
        done.wait(_POLL_SECONDS)


def _start() -> None:
    with _starting:
        if _thread.ident is None:
            _thread.start()


def _work() -> None:
    while True:
        with suppress(Exception):  # Spark may have stopped, which frees everything.
            try:
                action, done = _actions.get(timeout=_POLL_SECONDS)
            except Empty:
                _delete_unused_files()
                continue
            try:
                action()
            finally:
                del action  # It refers to what the JVM should now collect.
                done.set()


def _delete_unused_files() -> None:
    if private.active_context() is None:
        _watched.clear()
    for file, reference in list(_watched.items()):
        if not file.exists() or reference.isEnqueued():
            del _watched[file]
            file.unlink(missing_ok=True)
