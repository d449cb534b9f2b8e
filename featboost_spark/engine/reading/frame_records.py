"""DataFrames as Arrow batches that know their place in the input."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.transport import frame_tables, quoted
from featboost_spark.io.records import Records

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession

_Place = tuple[str, int]


def session_of(cluster: Cluster) -> "SparkSession":
    """The active SQL session, or a new one. Starting one takes seconds."""
    from pyspark.sql import SparkSession

    return SparkSession.getActiveSession() or SparkSession(cluster.context)


def placed_rows(
    cluster: Cluster, frame: "DataFrame", file: "Column", part: "Column", *cells: "Column"
) -> Dataset[tuple[_Place, pa.Table]]:
    """Tables of these cells, each of rows with one value of `file` and `part`, beside those."""
    chosen = frame.select(file, part, *cells).toDF("file", "part", *map(str, range(len(cells))))
    return Dataset(cluster, frame_tables(chosen)).flat_map(_runs)


def numbered_records(
    cluster: Cluster,
    frame: "DataFrame",
    names: Sequence[str],
    file: "Column",
    part: "Column",
    read_once: bool = False,
) -> tuple[Dataset[tuple[str, Records]], list[int]]:
    """The frame's rows by file, numbered in the order of its parts, and each partition's bytes.

    One job counts the rows first. With `read_once`, it also keeps them in Spark's scratch folder.
    """
    runs = placed_rows(cluster, frame, file, part, *(frame[quoted(name)] for name in names))
    runs = runs.cache(disk_only=True) if read_once else runs
    tallies = runs.map_partitions(
        lambda _, some: [[(place, rows.num_rows, rows.nbytes) for place, rows in some]]
    ).collect()
    totals: Counter[_Place] = Counter()
    for place, count, _ in chain.from_iterable(tallies):
        totals[place] += count
    firsts, seen = {}, Counter[str]()
    for place in sorted(totals):
        firsts[place] = seen[place[0]]
        seen[place[0]] += totals[place]
    weights = [sum(size for _, _, size in tally) for tally in tallies]
    return runs.map_partitions(lambda _, some: _numbered(names, firsts, some)), weights


def _runs(table: pa.Table) -> Iterator[tuple[_Place, pa.Table]]:
    """The runs of rows that come from one place."""
    files, parts = table["file"].combine_chunks(), table["part"].combine_chunks()
    moved = pc.or_(pc.not_equal(files[1:], files[:-1]), pc.not_equal(parts[1:], parts[:-1]))
    starts = [0, *(index + 1 for index in pc.indices_nonzero(moved).to_pylist())]
    for start, stop in pairwise([*starts, table.num_rows]):
        if start < stop:
            place = files[start].as_py(), parts[start].as_py()
            yield place, table.slice(start, stop - start).drop_columns(["file", "part"])


def _numbered(
    names: Sequence[str], firsts: dict[_Place, int], runs: Iterable[tuple[_Place, pa.Table]]
) -> Iterator[tuple[str, Records]]:
    passed: Counter[_Place] = Counter()
    for place, rows in runs:
        columns = dict(zip(names, (cells.combine_chunks() for cells in rows.columns), strict=True))
        yield place[0], Records(columns, firsts.get(place, 0) + passed[place], rows.num_rows)
        passed[place] += rows.num_rows
