"""How many partitions an input gets, and what goes into each."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from operator import itemgetter
from typing import TypeVar

import pyarrow as pa
from pyspark import RDD, SparkContext

from featboost_spark.engine.transport import cores
from featboost_spark.io.records import evenly_sized, slices

PARTITION_BYTES = 64_000_000
PARALLEL_FROM_BYTES = 500_000
FILE_WEIGHT = 500
"""What opening a file costs, in bytes of text."""

_Item = TypeVar("_Item")


def count_for(context: SparkContext, weight: int) -> int:
    """A whole number of rounds for the cores, or one partition for a small input."""
    if weight < PARALLEL_FROM_BYTES:
        return 1
    return cores(context) * math.ceil(weight / (PARTITION_BYTES * cores(context)))


def grouped(items: Sequence[_Item], weights: Sequence[int], count: int) -> list[list[_Item]]:
    """The items in order, in at most `count` groups of about equal weight."""
    groups: list[list[_Item]] = [[] for _ in range(count)]
    total = sum(weights)
    for item, weight, end in zip(items, weights, accumulate(weights), strict=True):
        groups[int((end - weight / 2) / total * count)].append(item)
    return [group for group in groups if group]


def balanced(tables: RDD[pa.Table], weight: int, heaviest: int = 0) -> RDD[pa.Table]:
    """The tables, spread anew if Spark's own partitions would leave cores idle."""
    count = count_for(tables.context, weight)
    too_few = tables.getNumPartitions() < min(count, cores(tables.context))
    if too_few or heaviest > max(1.8 * weight / count, PARALLEL_FROM_BYTES):
        return spread(tables, count, weight // count)
    return tables


def spread(tables: RDD[pa.Table], count: int, share: int) -> RDD[pa.Table]:
    """Deal the rows out to `count` partitions of about `share` bytes."""
    size = min(max(share // 16, 10_000), 1_000_000)

    def dealt(index: int, source: Iterable[pa.Table]) -> Iterator[tuple[int, pa.Table]]:
        parts = (part for table in source for part in slices(table, size))
        return enumerate(parts, index)

    hands = tables.mapPartitionsWithIndex(dealt).partitionBy(count, int)
    return hands.mapPartitions(lambda pairs: evenly_sized(map(itemgetter(1), pairs)))
