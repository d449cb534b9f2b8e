"""The time that each stage takes."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any


class Progress:
    """Times stages. The command line overrides `showing` and `note` to display them."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._busy = False

    def showing(self, name: str) -> AbstractContextManager[Any]:
        """The context in which a stage runs, for a subclass to display it."""
        return nullcontext()

    def note(self, message: str) -> None:
        """Something that the user should know now."""

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """A stage within another counts as part of the outer one."""
        if self._busy:
            yield
            return
        self._busy, start = True, time.perf_counter()
        try:
            with self.showing(name):
                yield
        finally:
            self._busy = False
            self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - start
