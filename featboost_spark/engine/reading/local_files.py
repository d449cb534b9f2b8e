"""Local files, which tasks open directly: no SparkSession, no bytes through the JVM."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate

import pyarrow as pa
from pyspark import RDD, SparkContext

from featboost_spark.engine.reading import partitions
from featboost_spark.engine.transport import cores
from featboost_spark.io import streams
from featboost_spark.io.folders import Folder
from featboost_spark.io.formats.layout import CountedLayout, Span, cut_by_count
from featboost_spark.io.formats.lines import LEAD_IN_BYTES, LineLayout, Stretch
from featboost_spark.io.location import FileInfo
from featboost_spark.io.records import evenly_sized
from featboost_spark.io.table_files import TableFile, TableSet

SCAN_ON_DRIVER_BYTES = 64_000_000

_Piece = tuple[FileInfo, TableFile, Span]


def read_folder(context: SparkContext, files: list[FileInfo], folder: Folder) -> RDD[pa.Table]:
    weights = [file.size + partitions.FILE_WEIGHT for file in files]
    groups = partitions.grouped(files, weights, partitions.count_for(context, sum(weights)))
    return context.parallelize(groups, len(groups)).flatMap(partial(_read_documents, folder))


def _read_documents(folder: Folder, files: list[FileInfo]) -> Iterator[pa.Table]:
    openers = ((file.relative, partial(streams.open_file, file)) for file in files)
    return evenly_sized(folder.read(openers))


def read_tables(context: SparkContext, found: TableSet) -> RDD[pa.Table]:
    weights = [table.layout.weight + partitions.FILE_WEIGHT for table in found.tables]
    count = partitions.count_for(context, sum(weights))
    share = sum(weights) / count
    groups: list[list[_Piece]] = [[] for _ in range(count)]
    uneven = False
    starts = accumulate(weights, initial=0)
    for file, table, weight, start in zip(found.files, found.tables, weights, starts, strict=False):
        # A file is cut where the partitions meet, unless that would only shave off a sliver.
        first = min(int(start / share + 0.1), count - 1)
        last = max(first, int((start + weight) / share - 0.1))
        fractions = [(index * share - start) / weight for index in range(first + 1, last + 1)]
        spans = _cut(context, file, table, fractions) if fractions else [Span()]
        uneven |= len(spans) <= len(fractions) and weight > share
        for index, span in enumerate(spans, first):
            groups[index].append((file, table, span))
    groups = [group for group in groups if group]
    tables = context.parallelize(groups, len(groups)).flatMap(partial(_read_pieces, found.schema))
    if uneven or len(groups) < min(count, cores(context)):
        return partitions.spread(tables, count, int(share))
    return tables


def _read_pieces(schema: pa.Schema, pieces: list[_Piece]) -> Iterator[pa.Table]:
    def tables() -> Iterator[pa.Table]:
        for file, table, span in pieces:
            with streams.reading(table.name), streams.open_file(file) as stream:
                yield from table.read(stream, span, schema)

    return evenly_sized(tables())


def _cut(
    context: SparkContext, file: FileInfo, table: TableFile, fractions: list[float]
) -> list[Span]:
    layout = table.layout
    if isinstance(layout, CountedLayout):
        return layout.cut(fractions)
    assert isinstance(layout, LineLayout)
    if not layout.can_be_cut:
        if layout.weight > SCAN_ON_DRIVER_BYTES:
            return [Span()]
        # Each task passes over the records before its own: cheaper than a shuffle, and in order.
        with streams.reading(table.name), streams.open_file(file) as stream:
            return cut_by_count(layout.count_records(streams.decompressed(stream)), fractions)
    goals = [max(1, int(fraction * file.size)) for fraction in fractions]
    guesses = []
    if file.size > SCAN_ON_DRIVER_BYTES:
        ranges = context.parallelize(zip([0, *goals], goals, strict=False), len(goals))
        guesses = ranges.map(lambda pair: guess_stretch(file, layout, *pair)).collect()
    return cut_lines(file, layout, goals, guesses)


def guess_stretch(file: FileInfo, layout: LineLayout, start: int, goal: int) -> Stretch:
    """Measure from near `start`, without knowing whether that lies inside quotes."""
    with streams.open_file(file) as stream:
        if start:
            start = layout.measure(stream, max(0, start - LEAD_IN_BYTES), start).end
        return layout.measure(stream, start, goal)


def cut_lines(
    file: FileInfo, layout: LineLayout, goals: Sequence[int], guesses: Sequence[Stretch] = ()
) -> list[Span]:
    """Spans that meet at the first record's end after each goal.

    A guess is trusted only if it starts where the stretch before it ends; else it is measured here.
    """
    spans, span = [], Span()
    with streams.open_file(file) as stream:
        for index, goal in enumerate(goals):
            trusted = guesses and guesses[index].start == span.byte
            stretch = guesses[index] if trusted else layout.measure(stream, span.byte, goal)
            spans.append(span._replace(records=stretch.records))
            span = Span(span.record + stretch.records, None, stretch.end, span.line + stretch.lines)
    return [*spans, span]
