"""Arrow tables to Parquet folders and files that Spark, pandas and DuckDB read."""

from __future__ import annotations

import os
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq

from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.spark_schema import spark_schema
from featboost_spark.io.location import Location
from featboost_spark.io.results.schemas import portable_schema, portable_table

if TYPE_CHECKING:
    from pyspark import RDD


Part = tuple[str, str, pa.Table]  # The table's name, the part's name, and its rows.

# Spark decodes up to 4,096 rows of a row group at once, at several times their size.
ROW_GROUP_BYTES = 16 << 20
_SPARK_SCHEMA_KEY = "org.apache.spark.sql.parquet.row.metadata"
_BATCH_ROWS_KEY = "spark.sql.execution.arrow.maxRecordsPerBatch"
_UNFINISHED = ".part-"


def write_tables(parts: Dataset[Part], schemas: dict[str, pa.Schema], folder: Location) -> None:
    """Write each part under `folder / its table's name`, computing `parts` once.

    The name "" is the folder itself. Part names are unique within a table, and readers take the
    parts in the order of their names. What an earlier attempt left is replaced.
    """
    for name in schemas:
        _clear(folder, name)
    if folder.is_local:
        _write_from_tasks(parts.rdd, schemas, folder)
    else:
        _write_through_sql(parts.rdd, schemas, folder)


def write_small_table(table: pa.Table, location: Location) -> None:
    """Write one Parquet file from the driver."""
    sink = pa.BufferOutputStream()
    _Layout.of(table.schema).write(table, sink)
    location.write_bytes(sink.getvalue().to_pybytes())


@dataclass(frozen=True)
class _Layout:
    """How a table is stored. Spark takes its vector types and feature names from the footer."""

    schema: pa.Schema
    footer: str

    @classmethod
    def of(cls, schema: pa.Schema) -> _Layout:
        return cls(portable_schema(schema), spark_schema(schema).json())

    def write(self, table: pa.Table, sink: pa.NativeFile) -> None:
        # Dictionaries and statistics pay for labels and ids, but only slow down vectors.
        flat = [field.name for field in self.schema if not pa.types.is_nested(field.type)]
        with pq.ParquetWriter(
            sink, self.schema, compression="snappy", use_dictionary=flat, write_statistics=flat
        ) as writer:
            for group in _row_groups(table, self.schema):
                writer.write_table(group)
            writer.add_key_value_metadata({_SPARK_SCHEMA_KEY: self.footer})

    def write_part(self, table: pa.Table, folder: Location, part: str) -> None:
        """Readers skip the hidden name, so a retried task leaves one whole file or none."""
        unfinished = Path(folder.path, _UNFINISHED + uuid.uuid4().hex)
        with pa.OSFile(str(unfinished), "wb") as sink:
            self.write(table, sink)
        unfinished.replace(Path(folder.path, f"part-{quote(part, safe='')}.parquet"))


def _row_groups(table: pa.Table, schema: pa.Schema) -> Iterator[pa.Table]:
    if table.num_rows > 1 and table.nbytes > ROW_GROUP_BYTES:
        # Halving follows the sizes of the rows, which can be very uneven.
        yield from _row_groups(table.slice(0, table.num_rows // 2), schema)
        yield from _row_groups(table.slice(table.num_rows // 2), schema)
    elif table.num_rows:
        yield portable_table(table, schema)


def _clear(folder: Location, name: str) -> None:
    if name:
        (folder / name).delete()
    else:
        _delete_children(folder, "part-", _UNFINISHED, "_temporary")


def _delete_children(folder: Location, *prefixes: str) -> None:
    for child in folder.children():
        if child.name.startswith(prefixes):
            child.delete()


def _write_from_tasks(parts: RDD[Part], schemas: dict[str, pa.Schema], folder: Location) -> None:
    layouts = {name: _Layout.of(schema) for name, schema in schemas.items()}
    for name in schemas:
        Path((folder / name).path).mkdir(parents=True, exist_ok=True)
    beacon = folder / (_UNFINISHED + uuid.uuid4().hex)
    beacon.write_bytes(b"")

    def write(partition: Iterable[Part]) -> list[tuple[str, str]]:
        written = []
        for name, part, table in partition:
            if table.num_rows:
                layouts[name].write_part(table, folder / name, part)
                written.append((name, part))
        return written

    def write_if_shared(partition: Iterable[Part]) -> list[list[tuple[str, str]] | None]:
        is_shared = beacon.exists() and os.access(folder.path, os.W_OK)
        return [write(partition) if is_shared else None]

    counts: Counter[tuple[str, str]] = Counter()
    for index, written in enumerate(parts.mapPartitions(write_if_shared).collect()):
        if written is None:  # That executor does not share the driver's disk.
            written = write(parts.context.runJob(parts, iter, [index]))
        counts.update(written)
    if repeated := [key for key, count in counts.items() if count > 1]:
        raise ValueError(f"parts share a name, so rows would be lost: {repeated[0]}")
    for name in schemas.keys() - {name for name, _ in counts}:
        layouts[name].write_part(schemas[name].empty_table(), folder / name, "empty")
    for name in {"", *schemas}:
        _delete_children(folder / name, _UNFINISHED)


def _write_through_sql(parts: RDD[Part], schemas: dict[str, pa.Schema], folder: Location) -> None:
    from pyspark import StorageLevel
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.getOrCreate()
    portable = {name: portable_schema(schema) for name, schema in schemas.items()}

    def encode(part: Part) -> Iterator[tuple[str, bytes]]:
        name, _, table = part
        for group in _row_groups(table, portable[name]):
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, group.schema) as stream:
                stream.write_table(group)
            yield name, sink.getvalue().to_pybytes()

    def decode(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for message in batch["message"]:
                yield from pa.ipc.open_stream(message.as_buffer())

    messages = parts.flatMap(encode)
    if len(schemas) > 1:
        messages.persist(StorageLevel.DISK_ONLY)
    # Each message is a whole row group, and Spark 3.5 limits batches by their rows alone.
    batch_rows = str(spark.conf.get(_BATCH_ROWS_KEY))
    spark.conf.set(_BATCH_ROWS_KEY, "1")
    try:
        frame = spark.createDataFrame(messages, "name string, message binary", verifySchema=False)
        for name, schema in schemas.items():
            rows = frame.where(frame["name"] == name).mapInArrow(decode, spark_schema(schema))
            writer = rows.write.option("parquet.block.size", ROW_GROUP_BYTES)
            writer.parquet((folder / name).path, mode="append")
    finally:
        spark.conf.set(_BATCH_ROWS_KEY, batch_rows)
        messages.unpersist()
