"""How many partitions an input gets, and spreading its rows over them."""

import math
from collections.abc import Iterable, Iterator
from itertools import accumulate
from operator import itemgetter

import pyarrow as pa

from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.io.records import evenly_sized, slices

PARTITION_BYTES = 64_000_000
PARALLEL_FROM_BYTES = 500_000


def count_for(cluster: Cluster, weight: int) -> int:
    """For `weight` bytes of text: whole waves over the cores, or one partition if it is small."""
    if weight < PARALLEL_FROM_BYTES:
        return 1
    return cluster.cores * math.ceil(weight / (PARTITION_BYTES * cluster.cores))


def balanced(tables: Dataset[pa.Table], weight: int, heaviest: int = 0) -> Dataset[pa.Table]:
    """The same rows in the same order, spread anew if their partitions would leave cores idle.

    `weight` is roughly their bytes, and `heaviest` those of the largest partition.
    """
    count = count_for(tables.cluster, weight)
    too_few = tables.partitions < min(count, tables.cluster.cores)
    if too_few or heaviest > max(1.8 * weight / count, PARALLEL_FROM_BYTES):
        return _spread(tables.cache(disk_only=True))
    return tables


def _spread(tables: Dataset[pa.Table]) -> Dataset[pa.Table]:
    sizes = tables.map_partitions(lambda _, part: [sum(table.nbytes for table in part)]).collect()
    starts, count = list(accumulate(sizes, initial=0)), count_for(tables.cluster, sum(sizes))
    share = sum(sizes) // count + 1

    def placed(index: int, part: Iterable[pa.Table]) -> Iterator[tuple[tuple[int, ...], pa.Table]]:
        at, size = starts[index], min(max(share // 16, 10_000), 1_000_000)
        for number, rows in enumerate(rows for table in part for rows in slices(table, size)):
            yield (min(at, starts[index + 1]) // share, index, number), rows
            at += rows.nbytes

    in_order = tables.map_partitions(placed).group(count, itemgetter(0))
    return in_order.map_partitions(lambda _, groups: evenly_sized(rows for _, (rows,) in groups))
