"""Items spread over executors, and the few operations that stages need on them.

No result depends on the partitioning, provided that the values of a group are sorted before use.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Generic, Self, TypeVar, cast

from pyspark import RDD, StorageLevel

from featboost_spark.engine import private
from featboost_spark.engine.cluster import Cluster

T = TypeVar("T")
U = TypeVar("U")
Node = tuple[tuple[int, int], Any]  # (level, index) in a binary tree, and that subtree's total.

_FAN_IN = 32


@dataclass(frozen=True, eq=False)
class Dataset(Generic[T]):
    """A lazy collection. Items are large, such as blocks or tables, and never single rows."""

    cluster: Cluster
    rdd: RDD[T]  # For the engine alone.

    @staticmethod
    def of(cluster: Cluster, items: Sequence[U], partitions: int | None = None) -> "Dataset[U]":
        """The driver's items, by default one to a task."""
        return Dataset(cluster, cluster.context.parallelize(items, partitions or len(items) or 1))

    @property
    def partitions(self) -> int:
        """The number of tasks in a pass."""
        return self.rdd.getNumPartitions()

    def map(self, function: Callable[[T], U]) -> "Dataset[U]":
        """One result for each item."""
        return Dataset(self.cluster, self.rdd.map(function))

    def flat_map(self, function: Callable[[T], Iterable[U]]) -> "Dataset[U]":
        """Any number of results for each item."""
        return Dataset(self.cluster, self.rdd.flatMap(function))

    def map_partitions(self, function: Callable[[int, Iterable[T]], Iterable[U]]) -> "Dataset[U]":
        """The results of `function(partition's number, its items)`."""
        return Dataset(self.cluster, self.rdd.mapPartitionsWithIndex(function))

    def followed_by(self, other: "Dataset[T]") -> "Dataset[T]":
        """These items, then the other's."""
        return Dataset(self.cluster, self.rdd.union(other.rdd))

    def shuffle(self, partitions: int, place: Callable[[Any], int] = int) -> "Dataset[Any]":
        """Move each (key, value) pair to the partition `place(key) % partitions`."""
        return Dataset(self.cluster, cast(RDD, self.rdd).partitionBy(partitions, place))

    def group(self, partitions: int, place: Callable[[Any], int] = int) -> "Dataset[Any]":
        """From (key, value) pairs, each key with the list of its values, in no fixed order."""
        return self.shuffle(partitions, place).map_partitions(lambda _, pairs: _grouped(pairs))

    def join(
        self, *others: "Dataset[Any]", partitions: int, place: Callable[[Any], int] = int
    ) -> "Dataset[Any]":
        """From datasets of (key, value) pairs, (key, values here, values in each other)."""
        sides = [self, *others]

        def marked(side: int) -> RDD:
            return cast(RDD, sides[side].rdd).mapValues(lambda value: (side, value))

        count = len(sides)

        def separate(group: tuple[int, list[tuple[int, Any]]]) -> tuple[Any, ...]:
            key, values = group
            return key, *([value for at, value in values if at == side] for side in range(count))

        every = self.cluster.context.union([marked(side) for side in range(count)])
        return Dataset(self.cluster, every).group(partitions, place).map(separate)

    def beside(self, other: "Dataset[Any]") -> "Dataset[tuple[list[Any], Any]]":
        """For each partition, (its values here, its value in the other), without moving either.

        Both come straight from `shuffle` with equal arguments, and the other has one pair in each
        partition. Spark then unites them partition by partition, in the order given.
        """

        def separate(_: int, pairs: Iterable[Any]) -> list[tuple[list[Any], Any]]:
            first, *rest = (value for _, value in pairs)
            return [(rest, first)]

        return other.followed_by(self).map_partitions(separate)

    def stream_past(
        self,
        other: "Dataset[Any]",
        partitions: int,
        function: Callable[[list[Any], Iterable[Any]], Iterable[U]],
    ) -> "Dataset[U]":
        """Join (partition, value) pairs by `function(the other's values, the values here)`.

        Only the other's are held in memory. Those here arrive one by one, in no fixed order.
        """

        def moved(side: "Dataset[Any]", is_held: bool) -> "Dataset[Any]":
            return side.map(lambda pair: (pair[0], (is_held, pair[1]))).shuffle(partitions)

        def meet(_: int, pairs: Iterable[Any]) -> Iterable[U]:
            held: list[Any] = []
            marked = (value for _, value in pairs)
            for is_held, value in marked:
                if not is_held:
                    return function(held, chain([value], (later for _, later in marked)))
                held.append(value)
            return function(held, ())

        # As in `beside`, Spark unites equal shuffles partition by partition, in the order given.
        return moved(other, True).followed_by(moved(self, False)).map_partitions(meet)

    def cross(self, other: "Dataset[U]") -> "Dataset[tuple[T, U]]":
        """Every item here with every item of the other."""
        return Dataset(self.cluster, self.rdd.cartesian(other.rdd))

    def in_one_partition(self, reread: bool = True) -> "Dataset[T]":
        """All items together. With `reread`, they are computed once however often they are read."""
        together = private.shuffled_together(self.rdd) if reread else self.rdd.coalesce(1)
        return Dataset(self.cluster, together)

    def repeated(self, times: int) -> "Dataset[T]":
        """The partitions so many times over, for tasks that each need the same items."""
        return Dataset(self.cluster, self.cluster.context.union([self.rdd] * times))

    def cache(self, disk_only: bool = False) -> Self:
        """Keep the items once they are computed, until this dataset or its cluster is released."""
        if not self.rdd.is_cached:
            self.rdd.persist(StorageLevel.DISK_ONLY if disk_only else StorageLevel.MEMORY_AND_DISK)
            self.cluster.own(self)
        return self

    def compute(self) -> Self:
        """Cache the items now."""
        if isinstance(rdd := self.cache().rdd, RDD):
            private.fill_cache(rdd)
        else:
            rdd.collect()
        return self

    def release(self) -> None:
        """Drop the cache, if there is one."""
        if self.rdd.is_cached:
            self.rdd.unpersist()

    def collect(self) -> list[T]:
        """All items on the driver, in the order of the partitions."""
        return self.rdd.collect()

    def take(self, count: int) -> list[T]:
        """The first items, from as few partitions as hold them."""
        return self.rdd.take(count)

    def iterate(self) -> Iterator[T]:
        """As `collect`, with about two partitions on the driver at a time."""
        return self.rdd.toLocalIterator(prefetchPartitions=True)

    def reduce(self, combine: Callable[[U, U], U]) -> U | None:
        """The total of (number, value) pairs, or None without any.

        Values are combined along one binary tree over the numbers, so floats agree to the last bit.
        """
        return _ordered_reduce(self.rdd, combine)


def _grouped(pairs: Iterable[Any]) -> Iterator[tuple[Any, list[Any]]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    for key in sorted(groups):
        yield key, groups.pop(key)


def _ordered_reduce(numbered: RDD, combine: Callable[[T, T], T]) -> T | None:
    def merge_siblings(nodes: Iterable[Node]) -> Iterable[Node]:
        waiting: dict[tuple[int, int], T] = {}
        for (level, index), value in nodes:
            while (level, index ^ 1) in waiting:
                sibling = waiting.pop((level, index ^ 1))
                value = combine(sibling, value) if index & 1 else combine(value, sibling)
                level, index = level + 1, index >> 1
            waiting[level, index] = value
        return waiting.items()

    nodes = numbered.map(lambda pair: ((0, pair[0]), pair[1])).mapPartitions(merge_siblings)
    span = _FAN_IN
    while (partitions := nodes.getNumPartitions()) > _FAN_IN:
        span *= 8
        nodes = nodes.partitionBy(
            -(-partitions // 8),
            lambda node, span=span: (node[1] << node[0]) // span,  # type: ignore[misc]
        ).mapPartitions(merge_siblings)
    waiting = dict(merge_siblings(nodes.collect()))
    while len(waiting) > 1:
        level, index = min(waiting)
        promoted = ((level + 1, index >> 1), waiting.pop((level, index)))
        waiting = dict(merge_siblings([*waiting.items(), promoted]))
    return next(iter(waiting.values()), None)
