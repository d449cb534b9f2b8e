"""Shuffles and reductions whose results do not depend on the partitioning."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from pyspark import RDD, SparkContext

from featboost_spark.kernels.block import Block, stack_blocks
from featboost_spark.transport import cores

T = TypeVar("T")
Node = tuple[tuple[int, int], Any]  # (level, index) in a binary tree, and that subtree's total.

_FAN_IN = 32


def partitions_for(context: SparkContext, parts: int, most_together: int) -> int:
    """Whole waves of tasks over the cores, with a bound on the parts that one task holds."""
    waves = -(-parts // (most_together * cores(context)))
    return max(1, min(parts, waves * cores(context)))


def gather(pairs: RDD, partitions: int, place: Callable[[Any], int] = int) -> RDD:
    """Each key with the list of its values, in no fixed order; keys ascend in a partition."""

    def grouped(arrivals: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, list[Any]]]:
        groups = defaultdict(list)
        for key, value in arrivals:
            groups[key].append(value)
        for key in sorted(groups):
            yield key, groups.pop(key)

    return pairs.partitionBy(partitions, place).mapPartitions(grouped)


def ordered_reduce(numbered: RDD, combine: Callable[[T, T], T]) -> T | None:
    """Combine (number, value) pairs along one fixed binary tree over the numbers."""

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


def in_order(blocks: Iterable[Block]) -> Block:
    return stack_blocks(sorted(blocks, key=lambda block: block.number))


def in_each_task(gathered: RDD, work: Callable[[Block, int], T], tasks: int) -> list[T]:
    """`work(all rows, task)` in each task, which reads the one partition of `gathered`."""

    def run(task: int, blocks: Iterable[Block]) -> Iterator[T]:
        yield work(in_order(blocks), task)

    return gathered.context.union([gathered] * tasks).mapPartitionsWithIndex(run).collect()
