"""What Ctrl-C does to a Spark that FeatBoost has started."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil
from pyspark import SparkContext

from featboost_spark.engine import jvm


@contextmanager
def ending_on_interrupt() -> Iterator[None]:
    """After Ctrl-C, end the JVM that was started within. PySpark makes it ignore the signal."""
    earlier, handler = set(psutil.Process().children()), signal.getsignal(signal.SIGINT)
    try:
        yield
    except BaseException as error:
        if not _follows_interrupt(error):
            raise
        if started := set(psutil.Process().children()) - earlier:
            jvm.end(started)
        raise KeyboardInterrupt from None
    finally:
        with suppress(ValueError, TypeError):  # Only the main thread has handlers.
            signal.signal(signal.SIGINT, handler)


def _follows_interrupt(error: BaseException | None) -> bool:
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


def cancel_on_interrupt(context: SparkContext) -> None:
    """Make Ctrl-C cancel the jobs from another thread, and then raise KeyboardInterrupt.

    PySpark's own handler calls the JVM in the middle of another call, which breaks both.
    """

    def cancel() -> None:
        with suppress(Exception):
            context.cancelAllJobs()

    def interrupt(*_: object) -> None:
        threading.Thread(target=cancel, daemon=True).start()
        raise KeyboardInterrupt

    with suppress(ValueError):
        signal.signal(signal.SIGINT, interrupt)
