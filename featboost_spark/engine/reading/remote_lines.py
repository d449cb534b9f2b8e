"""A large file of lines on a Hadoop file system, parsed in the blocks that Spark fetches."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark import RDD, SparkContext

from featboost_spark.engine.reading import frame_records, partitions
from featboost_spark.engine.transport import frame_tables
from featboost_spark.io import streams
from featboost_spark.io.formats.layout import Span
from featboost_spark.io.formats.lines import LEAD_IN_BYTES, LineLayout, Stretch
from featboost_spark.io.records import evenly_sized
from featboost_spark.io.table_files import TableFile

_Chunk = tuple[int, bytes]
"""Where a block starts in the file, and some of its lines, joined but without the last line end."""
_Plan = dict[int, tuple[bytes, Span]]


class _Survey(NamedTuple):
    """A block as whole records, between two ends that may belong with its neighbours."""

    block: int
    head: bytes
    body: Stretch
    tail: bytes


def read_lines(
    context: SparkContext, path: str, table: TableFile, layout: LineLayout, schema: pa.Schema
) -> RDD[pa.Table]:
    chunks = _chunks(context, path)
    if layout.can_be_cut:
        surveys = chunks.mapPartitions(_blocks).map(partial(_survey, layout)).collect()
        plan = _plan(layout, sorted(surveys))
        if plan is not None:
            shared = context.broadcast(plan)
            tables = chunks.mapPartitions(
                lambda part: _read_blocks(table, layout, schema, shared.value, part)
            )
            return partitions.balanced(tables, layout.weight)

    def read_in_order(part: Iterable[_Chunk]) -> Iterator[pa.Table]:
        return table.read(io.BufferedReader(_Rejoined(part)), Span(), schema)

    tables = chunks.coalesce(1).mapPartitions(read_in_order)
    return partitions.balanced(tables.mapPartitions(evenly_sized), layout.weight)


def _chunks(context: SparkContext, path: str) -> RDD[_Chunk]:
    from pyspark.sql.functions import col

    # Read as binary, a line keeps its bytes whatever their encoding.
    lines = frame_records.session_of(context).read.text(
        path, lineSep="\n", recursiveFileLookup=True
    )
    lines = lines.select(col("_metadata.file_block_start"), col("value").cast("binary"))
    return frame_tables(lines.toDF("block", "line")).flatMap(_joined)


def _joined(table: pa.Table) -> Iterator[_Chunk]:
    lines = zip(table["block"].to_pylist(), table["line"].to_pylist(), strict=True)
    for block, pairs in groupby(lines, itemgetter(0)):
        yield block, b"\n".join(map(itemgetter(1), pairs))


def _blocks(chunks: Iterable[_Chunk]) -> Iterator[tuple[int, bytes]]:
    for block, members in groupby(chunks, itemgetter(0)):
        yield block, b"\n".join([*map(itemgetter(1), members), b""])


def _survey(layout: LineLayout, numbered: tuple[int, bytes]) -> _Survey:
    block, data = numbered
    stream, start = streams.in_memory(data), 0
    if block:  # It may start inside quotes, but the parser soon falls into step.
        layout = replace(layout, header_lines=0)
        start = layout.measure(stream, 0, min(LEAD_IN_BYTES, len(data) // 2), goes_on=True).end
    body = layout.measure(stream, start, len(data), goes_on=True)
    return _Survey(block, data[:start], body, data[body.end :])


def _plan(layout: LineLayout, surveys: list[_Survey]) -> _Plan | None:
    """For each block, the bytes that go before it and its span. None if one was out of step."""
    layout = replace(layout, header_lines=0)
    plan, before, span = {}, b"", Span()
    for survey in surveys[:-1]:
        joint = before + survey.head
        seam = layout.measure(streams.in_memory(joint), 0, len(joint), goes_on=True)
        if seam.end < len(joint):
            return None
        records = seam.records + survey.body.records
        plan[survey.block] = before, span._replace(records=records)
        before = survey.tail
        span = Span(span.record + records, line=span.line + seam.lines + survey.body.lines)
    return plan | {surveys[-1].block: (before, span)}


def _read_blocks(
    table: TableFile, layout: LineLayout, schema: pa.Schema, plan: _Plan, chunks: Iterable[_Chunk]
) -> Iterator[pa.Table]:
    headless = replace(table, layout=replace(layout, header_lines=0))
    for block, data in _blocks(chunks):
        before, span = plan[block]
        stream = streams.in_memory(before + data)
        yield from evenly_sized((headless if block else table).read(stream, span, schema))


class _Rejoined(io.RawIOBase):
    """A file's chunks as one stream again."""

    def __init__(self, chunks: Iterable[_Chunk]) -> None:
        self._parts = self._with_line_ends(chunks)
        self._rest = memoryview(b"")

    @staticmethod
    def _with_line_ends(chunks: Iterable[_Chunk]) -> Iterator[bytes]:
        size, last = 0, -1
        for block, data in chunks:
            if block < last:
                raise OSError("Spark delivered its blocks out of order")
            data = data if last < 0 else b"\n" + data
            size, last = size + len(data), block
            if data:
                yield data
        if size % 2:  # Spark drops a final line feed, which in UTF-16 is half a character.
            yield b"\n"

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._parts, b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count
