"""Files on any other Hadoop file system. Spark's readers fetch the bytes for the same parsers."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyspark import RDD, SparkContext

from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.reading import frame_records, partitions
from featboost_spark.engine.reading.remote_lines import read_lines
from featboost_spark.errors import FeatBoostError
from featboost_spark.io import streams
from featboost_spark.io.folders import Folder
from featboost_spark.io.formats.columnar import Columnar
from featboost_spark.io.formats.layout import Span
from featboost_spark.io.formats.lines import LineLayout
from featboost_spark.io.location import FileInfo, Location
from featboost_spark.io.records import Records, evenly_sized
from featboost_spark.io.table_files import TableFile, TableSet
from featboost_spark.text.markup import MAX_DOCUMENT_BYTES

WHOLE_FILE_BYTES = 32_000_000
_PATHS_A_CALL = 200  # Spark copies the whole list of paths for each file in it.

# Spark's readers pass over these names, or take them for lists.
_AWKWARD_PATH = re.compile(r"/[_.][^/]*$|/[^/]*:[^/]*$|,")
_GLOB_CHARACTER = re.compile(r"[*?\[\]{}\\]")
_Fetched = tuple[Any, bytes]


def read_folder(context: SparkContext, files: list[FileInfo], folder: Folder) -> RDD[pa.Table]:
    fitting = [(file, file.relative) for file in files if file.size <= MAX_DOCUMENT_BYTES]
    weight = sum(file.size + partitions.FILE_WEIGHT for file, _ in fitting)
    fetched = _whole_files(context, fitting, weight)
    tables = partitions.balanced(fetched.mapPartitions(partial(_parse_documents, folder)), weight)
    oversized = [file.relative for file in files if file.size > MAX_DOCUMENT_BYTES]
    return tables + context.parallelize([folder.too_large(oversized)], 1) if oversized else tables


def _parse_documents(folder: Folder, files: Iterable[_Fetched]) -> Iterator[pa.Table]:
    openers = ((relative, partial(streams.in_memory, data)) for relative, data in files)
    return evenly_sized(folder.read(openers))


def read_tables(context: SparkContext, found: TableSet) -> RDD[pa.Table]:
    schema = found.schema
    whole, parts = [], []
    columnar = defaultdict(list)
    for file, table in zip(found.files, found.tables, strict=True):
        layout = table.layout
        if file.size <= WHOLE_FILE_BYTES or not isinstance(layout, Columnar | LineLayout):
            whole.append((file, table))
        elif _AWKWARD_PATH.search(file.location.path.replace(",", "")):
            raise FeatBoostError(
                f"Spark cannot read {file.location} in parts, since its name begins with _ or . "
                "or holds a colon. Rename the file."
            )
        elif isinstance(layout, Columnar):
            kinds = tuple((name, layout.types[name]) for name in table.stored_names)
            columnar[layout.description.lower(), kinds].append((file, table))
        else:
            parts.append(read_lines(context, _escaped(file.location.path), table, layout, schema))
    for (format_name, _), members in columnar.items():
        parts.append(_read_columnar(context, format_name, members, schema))
    if whole:
        weight = sum(table.layout.weight + partitions.FILE_WEIGHT for _, table in whole)
        tables = _whole_files(context, whole, weight).mapPartitions(partial(_parse_tables, schema))
        heaviest = max(table.layout.weight for _, table in whole)
        parts.append(partitions.balanced(tables, weight, heaviest))
    return context.union(parts) if len(parts) > 1 else parts[0]


def _parse_tables(schema: pa.Schema, files: Iterable[_Fetched]) -> Iterator[pa.Table]:
    return evenly_sized(
        documents
        for table, data in files
        for documents in table.read(streams.in_memory(data), Span(), schema)
    )


def _whole_files(
    context: SparkContext, files: list[tuple[FileInfo, Any]], weight: int
) -> RDD[_Fetched]:
    """Each file's bytes, beside the value that came with it."""
    count = partitions.count_for(context, weight)
    ordinary, by_driver = {}, []
    for file, value in files:
        if not file.size or _AWKWARD_PATH.search(file.location.path):
            by_driver.append((value, file.location.read_bytes()))
        else:
            ordinary[file.location.path] = value
    parts = [context.parallelize(by_driver, min(count, len(by_driver)))] if by_driver else []
    if ordinary:
        values = context.broadcast(ordinary)
        paths = [_escaped(path) for path in ordinary]
        lists = [paths[at : at + _PATHS_A_CALL] for at in range(0, len(paths), _PATHS_A_CALL)]
        each = math.ceil(count / len(lists))
        fetched = context.union([context.binaryFiles(",".join(some), each) for some in lists])
        fetched = fetched.coalesce(count)
        parts.append(fetched.map(lambda pair: (values.value[pair[0]], pair[1])))
    return parts[0] if len(parts) == 1 else context.union(parts or [context.emptyRDD()])


def _escaped(path: str) -> str:
    return _GLOB_CHARACTER.sub(r"\\\g<0>", path)


def _read_columnar(
    context: SparkContext,
    format_name: str,
    members: list[tuple[FileInfo, TableFile]],
    schema: pa.Schema,
) -> RDD[pa.Table]:
    from pyspark.sql.functions import col

    tables = {file.location.path: table for file, table in members}
    reader = frame_records.session_of(context).read.option("recursiveFileLookup", "true")
    frame = reader.load([_escaped(path) for path in tables], format_name)
    place = col("_metadata.file_path"), col("_metadata.file_block_start")
    runs, weights = frame_records.numbered_records(frame, members[0][1].stored_names, *place)

    def documents(part: Iterable[tuple[str, Records]]) -> Iterator[pa.Table]:
        return evenly_sized(tables[unquote(uri)].documents(run, schema) for uri, run in part)

    return partitions.balanced(runs.mapPartitions(documents), sum(weights), max(weights))


def file_contents(cluster: Cluster, folder: Location, files: list[Location]) -> Dataset[bytes]:
    """The bytes of each of a folder's data files, read by tasks."""
    if folder.is_local or not files:
        return Dataset.of(cluster, files).map(lambda file: file.read_bytes())
    return Dataset(cluster, cluster.context.binaryFiles(folder.uri, len(files)).values())
