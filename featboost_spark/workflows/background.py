"""Jobs that run beside a workflow, on the cores that its small rounds leave idle."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def background_jobs(threads: int = 2) -> Iterator[ThreadPoolExecutor]:
    """An executor whose jobs have all ended on exit, even after an error.

    Otherwise one could go on writing to a folder whose lock has been given up.
    """
    executor = ThreadPoolExecutor(threads)
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)
