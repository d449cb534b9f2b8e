"""Distributed Arrow tables to Parquet folders, on any file system."""

import json
import os
import uuid
from collections.abc import Iterable

import pyarrow as pa
from pyspark.sql.types import StructType

from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.transport import tables_frame
from featboost_spark.io.location import Location, naming_a_full_disk
from featboost_spark.io.results.parquet_files import (
    ROW_GROUP_BYTES,
    UNFINISHED,
    ParquetFolders,
    Part,
    row_groups,
)


def write_tables(parts: Dataset[Part], schemas: dict[str, pa.Schema], folder: Location) -> None:
    """Write each part under `folder / its table's name`, computing `parts` once.

    The name "" is the folder itself. Part names are unique within a table, and readers take the
    parts in the order of their names. What an earlier attempt left is replaced.
    """
    folders = ParquetFolders(schemas, folder)
    folders.clear()
    if folder.is_local:
        _write_from_tasks(parts, folders)
    else:
        _write_through_sql(parts, folders)


def _write_from_tasks(parts: Dataset[Part], folders: ParquetFolders) -> None:
    probe = folders.folder / (UNFINISHED + uuid.uuid4().hex)
    probe.write_bytes(b"")

    def write(_: int, partition: Iterable[Part]) -> list[list[tuple[str, str]] | None]:
        is_shared = probe.exists() and os.access(folders.folder.path, os.W_OK)
        return [folders.write_parts(partition) if is_shared else None]

    written = []
    for index, names in enumerate(parts.map_partitions(write).collect()):
        if names is None:  # That executor does not share the driver's disk.
            names = folders.write_parts(parts.cluster.context.runJob(parts.rdd, iter, [index]))
        written += names
    folders.finish(written)


def _write_through_sql(parts: Dataset[Part], folders: ParquetFolders) -> None:
    schemas = folders.schemas
    groups = parts.flat_map(lambda p: ((p[0], rows) for rows in row_groups(p[2], schemas[p[0]])))
    # Computed first, so that a disk that fills afterwards can only be the output's.
    groups.cache(disk_only=True).compute()

    def write(name: str) -> None:
        tables = groups.flat_map(lambda group: [group[1]] if group[0] == name else [])
        rows = tables_frame(tables.rdd, StructType.fromJson(json.loads(folders.footers[name])))
        writer = rows.write.option("parquet.block.size", ROW_GROUP_BYTES)
        with naming_a_full_disk(folders.folder / name):
            writer.parquet((folders.folder / name).path, mode="append")

    for name in schemas:
        write(name)
    groups.release()
