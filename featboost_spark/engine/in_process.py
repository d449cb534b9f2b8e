"""The calls that `Dataset` and `Cluster` make on Spark, answered in this process.

A small job is over before a JVM could start. With this in place of the SparkContext, it runs the
same readers, steps and writers. It serves for applying a model, not for fitting one.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, islice, product
from typing import Any

Partition = Callable[[], Iterable[Any]]

_WANTED = ContextVar("in_process", default=False)


@contextmanager
def without_spark() -> Iterator[None]:
    """Within this, `open_cluster` starts no JVM."""
    token = _WANTED.set(True)
    try:
        yield
    finally:
        _WANTED.reset(token)


def is_wanted() -> bool:
    """Whether the caller is within `without_spark`."""
    return _WANTED.get()


class InProcessRDD:
    """Lazy partitions. Each method does what that of `pyspark.RDD` does."""

    def __init__(self, partitions: Iterable[Partition], partitioner: Any = None) -> None:
        self.partitioner = partitioner
        self._computations = list(partitions)
        self._cached: dict[int, list[Any]] = {}
        self.is_cached = False

    @property
    def partitions(self) -> list[Partition]:
        return [partial(self._items, at) for at in range(len(self._computations))]

    def getNumPartitions(self) -> int:
        return len(self._computations)

    def mapPartitionsWithIndex(self, function: Callable[..., Iterable[Any]]) -> "InProcessRDD":
        def compute(at: int) -> Iterable[Any]:
            return function(at, self._items(at))

        return InProcessRDD(partial(compute, at) for at in range(self.getNumPartitions()))

    def mapPartitions(self, function: Callable[..., Iterable[Any]]) -> "InProcessRDD":
        return self.mapPartitionsWithIndex(lambda _, items: function(items))

    def map(self, function: Callable[[Any], Any]) -> "InProcessRDD":
        return self.mapPartitions(partial(map, function))

    def flatMap(self, function: Callable[[Any], Iterable[Any]]) -> "InProcessRDD":
        return self.map(function).mapPartitions(chain.from_iterable)

    def mapValues(self, function: Callable[[Any], Any]) -> "InProcessRDD":
        return self.map(lambda pair: (pair[0], function(pair[1])))

    def union(self, other: "InProcessRDD") -> "InProcessRDD":
        def both(at: int) -> Iterable[Any]:
            return chain(self._items(at), other._items(at))

        if self.partitioner and self.partitioner == other.partitioner:
            return InProcessRDD(partial(both, at) for at in range(self.getNumPartitions()))
        return InProcessRDD(self.partitions + other.partitions)

    def cartesian(self, other: "InProcessRDD") -> "InProcessRDD":
        def pairs(left: Partition, right: Partition) -> Iterable[Any]:
            return product(left(), right())

        both = product(self.partitions, other.partitions)
        return InProcessRDD(partial(pairs, left, right) for left, right in both)

    def partitionBy(self, count: int, place: Callable[[Any], int]) -> "InProcessRDD":
        every = cache(self.collect)

        def placed(at: int) -> Iterable[Any]:
            return (pair for pair in every() if place(pair[0]) % count == at)

        return InProcessRDD((partial(placed, at) for at in range(count)), (count, place))

    def persist(self, level: Any) -> None:
        self.is_cached = True

    def unpersist(self) -> None:
        self.is_cached, self._cached = False, {}

    def toLocalIterator(self, prefetchPartitions: bool = False) -> Iterator[Any]:
        return chain.from_iterable(partition() for partition in self.partitions)

    def collect(self) -> list[Any]:
        return list(self.toLocalIterator())

    def take(self, count: int) -> list[Any]:
        return list(islice(self.toLocalIterator(), count))

    def _items(self, at: int) -> Iterator[Any]:
        if self.is_cached and at not in self._cached:
            self._cached[at] = list(self._computations[at]())
        return iter(self._cached[at] if self.is_cached else self._computations[at]())


@dataclass(frozen=True)
class _Broadcast:
    value: Any

    def unpersist(self) -> None:
        """There are no copies to free."""

    destroy = unpersist


class InProcessContext:
    """Each method does what that of `pyspark.SparkContext` does, on one core."""

    defaultParallelism = 1

    def parallelize(self, items: Sequence[Any], partitions: int) -> InProcessRDD:
        ends = [at * len(items) // partitions for at in range(partitions + 1)]
        return InProcessRDD(partial(islice, items, *ends[at : at + 2]) for at in range(partitions))

    def union(self, rdds: Iterable[InProcessRDD]) -> InProcessRDD:
        return InProcessRDD(partition for rdd in rdds for partition in rdd.partitions)

    def broadcast(self, value: Any) -> _Broadcast:
        return _Broadcast(value)
