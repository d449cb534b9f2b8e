"""DataFrames as Arrow batches that know their place in the input."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyspark import RDD, SparkContext

from featboost_spark.corpus.documents import Records

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession

_PLACE = ("file", "part")


def session_of(context: SparkContext) -> "SparkSession":
    from pyspark.sql import SparkSession

    return SparkSession.getActiveSession() or SparkSession(context)


def column_named(name: str) -> "Column":
    """A top-level column, even when its name holds a dot."""
    from pyspark.sql.functions import col

    return col("`{}`".format(name.replace("`", "``")))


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
        *(column_named(name).alias(alias) for name, alias in zip(names, aliases, strict=True)),
    )
    runs = chosen.mapInArrow(_packed, "file string, part long, count long, rows binary").rdd
    tallies = runs.map(lambda run: ((run[0], run[1]), run[2], len(run[3]))).glom().collect()
    totals: Counter[tuple[str, int]] = Counter()
    for place, count, _ in chain.from_iterable(tallies):
        totals[place] += count
    firsts, seen = {}, Counter[str]()
    for place in sorted(totals):
        firsts[place] = seen[place[0]]
        seen[place[0]] += totals[place]
    weights = [sum(size for _, _, size in tally) for tally in tallies]
    return runs.mapPartitions(partial(_unpacked, list(names), firsts)), weights


def _packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Each run of rows from one place as one binary cell, so that no row is converted by itself."""
    import pyarrow.compute as pc

    for batch in batches:
        files, parts = (batch.column(name) for name in _PLACE)
        moved = pc.or_(pc.not_equal(files[1:], files[:-1]), pc.not_equal(parts[1:], parts[:-1]))
        starts = [0, *(index + 1 for index in pc.indices_nonzero(moved).to_pylist())]
        for start, stop in zip(starts, [*starts[1:], batch.num_rows], strict=True):
            if start < stop:
                rows = batch.slice(start, stop - start).drop_columns(list(_PLACE))
                sink = pa.BufferOutputStream()
                with pa.ipc.new_stream(sink, rows.schema) as writer:
                    writer.write_batch(rows)
                cells = (
                    files[start].as_py(),
                    parts[start].as_py(),
                    stop - start,
                    sink.getvalue().to_pybytes(),
                )
                yield pa.record_batch([[cell] for cell in cells], [*_PLACE, "count", "rows"])


def _unpacked(
    names: list[str], firsts: dict[tuple[str, int], int], runs: Iterable[Any]
) -> Iterator[tuple[str, Records]]:
    passed: Counter[tuple[str, int]] = Counter()
    for file, part, count, rows in runs:
        batch = pa.ipc.open_stream(rows).read_next_batch()
        first = firsts.get((file, part), 0) + passed[file, part]
        passed[file, part] += count
        yield file, Records(dict(zip(names, batch.columns, strict=True)), first, count)
