"""Any input as distributed Arrow tables of documents."""

import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from featboost_spark.engine import private
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.hadoop import locate
from featboost_spark.engine.reading import frame_records, partitions, remote_files
from featboost_spark.errors import FeatBoostError
from featboost_spark.io import local_input
from featboost_spark.io.columns import Columns
from featboost_spark.io.encodings import Encodings
from featboost_spark.io.folders import Folder, inspect_folder
from featboost_spark.io.listing import Listing, list_input, missing_input
from featboost_spark.io.records import document_schema, evenly_sized, to_documents
from featboost_spark.io.table_files import TableSet

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_TABLE_PREFIX = "table:"
_TABLE_NAME = re.compile(r"\w+(?:\.\w+){0,2}")
_FILE_NAME = re.compile(r".*\.(?:[ct]sv|txt|jsonl?|parquet|orc|xlsx|html|gz)", re.IGNORECASE)


@dataclass(frozen=True)
class Corpus:
    """An input's documents, and what is known of it before they are read."""

    tables: Dataset[pa.Table]
    """Tables of `id`, `text`, `label`, `split`, `group`, `source`, `problem`, `keep:NAME` and
    `side:NAME`."""
    schema: pa.Schema
    notes: list[str]
    """What was found: formats, encodings, separators, title rows, files passed over."""
    columns: list[str]
    labelled: bool
    fingerprint: str
    """Equal for two readings only when the input is known to be unchanged."""
    encoding: str | None = None
    """That of its text files; among several, one that is not Unicode. None if it has none."""


def read_corpus(
    cluster: Cluster,
    source: str,
    columns: Columns,
    encoding: str | None = None,
    fallback_encoding: str | None = None,
) -> Corpus:
    """Read a file, a folder, a glob or `table:NAME`. Paths and columns are checked at once.

    `encoding` holds for every file, and `fallback_encoding` for those that are not Unicode.
    """
    encodings = Encodings.checked(encoding, fallback_encoding)
    if source.startswith(_TABLE_PREFIX):
        return _read_catalog_table(cluster, source.removeprefix(_TABLE_PREFIX), columns)
    location = locate(source, cluster.context)
    if (listing := list_input(location, source)) is None:
        could_be_table = _TABLE_NAME.fullmatch(source) and not _FILE_NAME.fullmatch(source)
        if could_be_table and frame_records.session_of(cluster).catalog.tableExists(source):
            return _read_catalog_table(cluster, source, columns)
        raise missing_input(source)
    found: TableSet | Folder
    if location.is_local:
        found = local_input.inspect_local(listing, columns, encodings)
        tables = _read_local(cluster, listing, found)
    elif listing.are_tables:
        found, tables = remote_files.read_tables(cluster, listing, columns, encodings)
    else:
        found = inspect_folder(listing, columns, encodings)
        tables = remote_files.read_folder(cluster, listing, found)
    facts = found.names, found.labelled, listing.fingerprint, found.encoding
    return Corpus(tables, found.schema, found.notes + listing.notes, *facts)


def documents_from_frame(
    cluster: Cluster,
    frame: "DataFrame",
    columns: Columns,
    name: str = "DataFrame",
    spread_from: int = 0,
) -> Corpus:
    """Read a DataFrame's rows. `name` stands for it in ids, sources and errors.

    Under `spread_from` bytes, they stay in the frame's own partitions.
    """
    from pyspark.sql.functions import lit, spark_partition_id

    selection = columns.resolve(frame.columns, name)
    schema = document_schema(
        {
            output: []
            if kept in selection.paths
            else [private.arrow_type(frame.schema[kept].dataType)]
            for output, kept in selection.keep.items()
        }
    )
    # A query may be slow to run again, and may then give other rows.
    runs, weights = frame_records.numbered_records(
        cluster, frame, selection.names, lit(name), spark_partition_id(), read_once=True
    )
    if not any(weights):
        raise FeatBoostError(f"{name} is empty: it has no rows. Give one with documents in it.")
    tables = runs.map_partitions(
        lambda _, part: evenly_sized(to_documents(run, selection, schema, name) for _, run in part)
    )
    if sum(weights) >= spread_from:
        tables = partitions.balanced(tables, sum(weights), max(weights))
    return Corpus(tables, schema, [], frame.columns, bool(selection.label), uuid.uuid4().hex)


def _read_catalog_table(cluster: Cluster, name: str, columns: Columns) -> Corpus:
    from pyspark.errors import AnalysisException

    try:
        frame = frame_records.session_of(cluster).table(name)
    except AnalysisException as error:
        cause = str(error).strip().splitlines()[0].partition(". ")[0]
        raise FeatBoostError(
            f"The table {name} cannot be read: {cause}. Check its name and Spark's catalog."
        ) from None
    corpus = documents_from_frame(cluster, frame, columns, name)
    corpus.notes.append(f"{name!r}: catalog table")
    return corpus


def _read_local(cluster: Cluster, listing: Listing, found: TableSet | Folder) -> Dataset[pa.Table]:
    """Tasks open local files themselves: no SQL session, and no bytes through the JVM."""

    def in_tasks(function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        return Dataset.of(cluster, items).map(function).collect()

    weight = sum(local_input.weights(listing, found))
    groups = local_input.cut(listing, found, partitions.count_for(cluster, weight), in_tasks)
    tables = Dataset.of(cluster, groups).flat_map(local_input.read_pieces)
    if isinstance(found, Folder):
        return tables
    uncut = [t.layout.weight for t in found.tables.values() if not local_input.can_be_cut(t)]
    return partitions.balanced(tables, weight, max(uncut)) if uncut else tables
