"""DataFrames as Arrow batches that know their place in the input."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD, SparkContext

from featboost_spark.engine.transport import frame_tables, quoted
from featboost_spark.io.records import Records

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession

_Place = tuple[str, int]


def session_of(context: SparkContext) -> "SparkSession":
    from pyspark.sql import SparkSession

    return SparkSession.getActiveSession() or SparkSession(context)


def numbered_records(
    frame: "DataFrame", names: Sequence[str], file: "Column", part: "Column"
) -> tuple[RDD[tuple[str, Records]], list[int]]:
    """The frame's rows by file, numbered in the order of its parts, and each partition's bytes.

    One job counts the rows first.
    """
    aliases = [f"c{index}" for index in range(len(names))]
    chosen = frame.select(
        file.alias("file"),
        part.alias("part"),
        *(frame[quoted(name)].alias(alias) for name, alias in zip(names, aliases, strict=True)),
    )
    runs = frame_tables(chosen).flatMap(_runs)
    tallies = runs.map(lambda run: (run[0], run[1].num_rows, run[1].nbytes)).glom().collect()
    totals: Counter[_Place] = Counter()
    for place, count, _ in chain.from_iterable(tallies):
        totals[place] += count
    firsts, seen = {}, Counter[str]()
    for place in sorted(totals):
        firsts[place] = seen[place[0]]
        seen[place[0]] += totals[place]
    weights = [sum(size for _, _, size in tally) for tally in tallies]
    return runs.mapPartitions(partial(_numbered, list(names), firsts)), weights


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
    names: list[str], firsts: dict[_Place, int], runs: Iterable[tuple[_Place, pa.Table]]
) -> Iterator[tuple[str, Records]]:
    passed: Counter[_Place] = Counter()
    for place, rows in runs:
        columns = dict(zip(names, (cells.combine_chunks() for cells in rows.columns), strict=True))
        yield place[0], Records(columns, firsts.get(place, 0) + passed[place], rows.num_rows)
        passed[place] += rows.num_rows
