"""A running Spark, and the ownership of what is cached and broadcast on it."""

import weakref
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import Any, Generic, Self, TypeVar

from pyspark import SparkContext

from featboost_spark.engine import cleanup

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

    def leave_to_spark(self, context: SparkContext) -> None:
        """Delete the value once no RDD or query refers to it, and the executors' copies now."""
        if not self._released:
            self.drop_copies()
            cleanup.delete_file_after(context, self._broadcast)

    def release(self) -> None:
        """Delete the value everywhere. No job may depend on it afterwards."""
        if not self._released:
            self._released = True
            self._broadcast.destroy()


class _Lease:
    """The caches and broadcasts that a model needs. They are released when this is dropped."""

    def __init__(self, rdds: list[Any], values: list[Shared[Any]]) -> None:
        def release() -> None:
            for rdd in rdds:
                rdd.unpersist()
            for value in values:
                value.release()

        self.finalizer: weakref.finalize = cleanup.when_dropped(self, release)


class Cluster:
    """Owns every cache and broadcast that is made through it, and releases them on exit."""

    def __init__(self, context: SparkContext) -> None:
        self.context = context
        self._owned: list[Any] = []
        self._lease: _Lease | None = None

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

    def keep_for_model(self, datasets: Sequence[Any]) -> None:
        """Release everything but these datasets, which last until their model is dropped.

        The broadcasts last as long, since a lost executor's part is computed again from them.
        """
        if not datasets:
            self.release()
            return
        values = []
        for resource in self._disown():
            if isinstance(resource, Shared):
                resource.leave_to_spark(self.context)
                values.append(resource)
            elif resource not in datasets:
                resource.release()
        lease = _Lease([dataset.rdd for dataset in datasets], values)
        for dataset in datasets:  # Copies of the model share these clusters, and so the lease.
            dataset.cluster._lease = lease

    def leave_to_spark(self) -> None:
        """Give up what this cluster owns or keeps for a model, because a lazy DataFrame reads it.

        Only the JVM knows how long that DataFrame lives, so Spark's cleaner decides from here on.
        """
        if self._lease:
            self._lease.finalizer.detach()
        for resource in self._disown():
            if isinstance(resource, Shared):
                resource.leave_to_spark(self.context)

    def _disown(self) -> list[Any]:
        owned, self._owned = self._owned, []
        nested = (item._disown() if isinstance(item, Cluster) else [item] for item in owned)
        return [resource for resources in nested for resource in resources]
