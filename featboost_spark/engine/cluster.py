"""A running Spark, and the ownership of what is cached and broadcast on it."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import Any, Generic, Self, TypeVar

from pyspark import SparkContext

T = TypeVar("T")


class Shared(Generic[T]):
    """A value that reaches each executor once. Tasks read `value`."""

    def __init__(self, context: SparkContext, value: T) -> None:
        self._broadcast = context.broadcast(value)
        self._released = False

    @property
    def value(self) -> T:
        """The value, on the driver or in a task."""
        return self._broadcast.value

    def drop_copies(self) -> None:
        """Free the executors' copies. A task that is run again fetches the value anew."""
        if not self._released:
            self._broadcast.unpersist()

    def release(self) -> None:
        """Delete the value everywhere. No job may depend on it afterwards."""
        if not self._released:
            self._released = True
            self._broadcast.destroy()


class Cluster:
    """Owns every cache and broadcast that is made through it, and releases them on exit."""

    def __init__(self, context: SparkContext) -> None:
        self.context = context
        self._owned: list[Any] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        # The work's own error matters more than a failure to tidy, as when the JVM has died.
        with suppress(Exception) if error_type else nullcontext():
            self.release()

    @property
    def cores(self) -> int:
        """How many tasks run at once."""
        return max(self.context.defaultParallelism, 1)

    def partitions_for(self, parts: int, most_together: int) -> int:
        """Whole waves of tasks over the cores, with at most `most_together` parts to a task."""
        cores = self.cores
        return max(1, min(parts, -(-parts // (most_together * cores)) * cores))

    def share(self, value: T) -> Shared[T]:
        """Broadcast a value for tasks to read."""
        return self.own(Shared(self.context, value))

    def own(self, resource: T) -> T:
        """Call `resource.release()` when this cluster is released."""
        self._owned.append(resource)
        return resource

    def scope(self) -> "Cluster":
        """The same Spark under a new owner, for work whose caches should go sooner."""
        return self.own(Cluster(self.context))

    def release(self) -> None:
        """Release everything that this cluster owns."""
        while self._owned:
            self._owned.pop().release()

    def leave_to_spark(self, datasets: Sequence[Any]) -> None:
        """Release everything but these datasets, for a model that outlives its fit.

        Lazy DataFrames may read them at any later time, so Spark's own cleaner drops them once
        nothing refers to them. It gets the broadcasts too, which recomputing them would need.
        """
        while self._owned:
            resource = self._owned.pop()
            if isinstance(resource, Cluster):
                resource.leave_to_spark(datasets)
            elif datasets and isinstance(resource, Shared):
                resource.drop_copies()
            elif resource not in datasets:
                resource.release()
