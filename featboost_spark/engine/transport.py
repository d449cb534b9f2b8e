"""Between DataFrames and RDDs of Arrow tables, without a Python object for each row."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from featboost_spark.engine import private
from featboost_spark.engine.versions import require_supported

if TYPE_CHECKING:
    from pyspark import RDD
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructType

# Spark 3.5 limits an Arrow batch by its rows alone, 10,000 by default. Short rows keep a batch
# small without a change to the session's settings, which other threads share.
_ROW_BYTES = 8 << 10
_PLAIN_TYPES = {"string", "binary", "boolean", "int", "bigint", "float", "double"}
_LARGE_STRINGS = "spark.sql.execution.arrow.useLargeVarTypes"


def quoted(name: str) -> str:
    """A top-level column's name, even when it holds a dot."""
    return "`" + name.replace("`", "``") + "`"


def frame_tables(frame: DataFrame) -> RDD[pa.Table]:
    """The frame's rows as tables, in its own partitions and order."""

    def encode_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.record_batch({"message": pa.array([_encode(pa.table(batch))], pa.binary())})

    require_supported(private.running_jvm())
    if (schema := _plain_schema(frame)) and (batches := private.arrow_batches(frame)):
        return batches.map(lambda data: pa.table(pa.ipc.read_record_batch(data, schema)))
    messages = frame.mapInArrow(encode_batches, "message binary")
    return messages.rdd.map(lambda row: pa.ipc.open_stream(bytes(row[0])).read_all())


def tables_frame(tables: RDD[pa.Table], schema: StructType) -> DataFrame:
    """The tables' rows as a DataFrame. Their columns must have exactly the schema's types."""
    from pyspark.sql import SparkSession

    require_supported(private.running_jvm())
    spark = SparkSession.builder.getOrCreate()
    frame = spark.createDataFrame(tables.flatMap(_cut), "piece binary", verifySchema=False)
    return frame.mapInArrow(_joined, schema)


def _plain_schema(frame: DataFrame) -> pa.Schema | None:
    """The frame's Arrow schema, if every version of Spark lays its columns out alike."""
    is_large = frame.sparkSession.conf.get(_LARGE_STRINGS, "false") or ""
    if is_large.lower() != "false" or not {kind for _, kind in frame.dtypes} <= _PLAIN_TYPES:
        return None
    return pa.schema((field.name, private.arrow_type(field.dataType)) for field in frame.schema)


def _encode(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return sink.getvalue().to_pybytes()


def _cut(table: pa.Table) -> Iterator[tuple[bytes | None]]:
    """The table's bytes as short rows, and then a null."""
    data = _encode(table)
    yield from ((data[at : at + _ROW_BYTES],) for at in range(0, len(data), _ROW_BYTES))
    yield (None,)


def _joined(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    pieces: list[bytes] = []
    for piece in (piece for batch in batches for piece in batch["piece"].to_pylist()):
        if piece is None:
            yield from pa.ipc.open_stream(b"".join(pieces))
            pieces = []
        else:
            pieces.append(piece)
