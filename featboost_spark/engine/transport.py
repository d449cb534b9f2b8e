"""What readers, stages and writers all need of Spark: its cores, and DataFrames as Arrow tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

if TYPE_CHECKING:
    from pyspark import RDD, SparkContext
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructType


def cores(context: SparkContext) -> int:
    return max(context.defaultParallelism, 1)


def quoted(name: str) -> str:
    """A top-level column's name, even when it holds a dot."""
    return "`" + name.replace("`", "``") + "`"


def frame_tables(frame: DataFrame) -> RDD[pa.Table]:
    def encode_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.record_batch({"message": pa.array([encode(pa.table(batch))], pa.binary())})

    messages = frame.mapInArrow(encode_batches, "message binary")
    return messages.rdd.map(lambda row: pa.ipc.open_stream(bytes(row[0])).read_all())


def tables_frame(tables: RDD[pa.Table], schema: StructType) -> DataFrame:
    from pyspark.sql import SparkSession

    messages = tables.map(lambda table: (encode(table),))
    spark = SparkSession.builder.getOrCreate()
    frame = spark.createDataFrame(messages, "message binary", verifySchema=False)
    return frame.mapInArrow(decode_batches, schema)


def encode(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return sink.getvalue().to_pybytes()


def decode_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for message in batch["message"]:
            yield from pa.ipc.open_stream(message.as_buffer())
