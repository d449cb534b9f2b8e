"""Any input as distributed Arrow tables of documents."""

import re
import uuid
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa

from featboost_spark.engine import private
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.hadoop import locate
from featboost_spark.engine.reading import frame_records, local_files, partitions, remote_files
from featboost_spark.errors import FeatBoostError
from featboost_spark.io import streams
from featboost_spark.io.columns import Columns
from featboost_spark.io.folders import inspect_folder
from featboost_spark.io.formats.layout import Span
from featboost_spark.io.listing import Listing, list_input
from featboost_spark.io.records import document_schema, evenly_sized, to_documents
from featboost_spark.io.table_files import inspect_tables

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_TABLE_PREFIX = "table:"
_TABLE_NAME = re.compile(r"\w+(?:\.\w+){0,2}")
_FILE_NAME = re.compile(r".*\.(?:[ct]sv|txt|jsonl?|parquet|orc|xlsx|html|gz)", re.IGNORECASE)


@dataclass(frozen=True)
class Corpus:
    tables: Dataset[pa.Table]
    """Tables of `id`, `text`, `label`, `split`, `group`, `source`, `problem` and `keep:NAME`."""
    schema: pa.Schema
    notes: list[str]
    """What was found: formats, encodings, separators, title rows, files passed over."""
    columns: list[str]
    labelled: bool
    fingerprint: str
    """Equal for two readings only when the input is known to be unchanged."""


def read_corpus(
    cluster: Cluster, source: str, columns: Columns, encoding: str | None = None
) -> Corpus:
    """Read a file, a folder, a glob or `table:NAME`. Paths and columns are checked at once."""
    encoding = streams.checked_encoding(encoding) if encoding else None
    if source.startswith(_TABLE_PREFIX):
        return _read_catalog_table(cluster, source.removeprefix(_TABLE_PREFIX), columns)
    location = locate(source, cluster.context)
    with streams.reading(source):
        matches = location.glob()
        listing = list_input(location, matches) if matches else None
    if listing is None:
        could_be_table = _TABLE_NAME.fullmatch(source) and not _FILE_NAME.fullmatch(source)
        if could_be_table and frame_records.session_of(cluster.context).catalog.tableExists(source):
            return _read_catalog_table(cluster, source, columns)
        raise FeatBoostError(f"{source} does not exist. Check the path.")
    if not listing.files:
        raise _empty(source)
    read = _read_tables if listing.are_tables else _read_folder
    return read(cluster, source, listing, columns, encoding)


def documents_from_frame(
    cluster: Cluster, frame: "DataFrame", columns: Columns, name: str = "DataFrame"
) -> Corpus:
    """Read a DataFrame's rows. `name` stands for it in ids, sources and errors."""
    from pyspark.sql.functions import lit, spark_partition_id

    selection = columns.resolve(frame.columns, name)
    kept = selection.keep.items()
    schema = document_schema(
        {out: [private.arrow_type(frame.schema[c].dataType)] for out, c in kept}
    )
    runs, weights = frame_records.numbered_records(
        frame, selection.names, lit(name), spark_partition_id()
    )
    if not any(weights):
        raise FeatBoostError(f"{name} is empty: it has no rows. Give one with documents in it.")
    tables = runs.mapPartitions(
        lambda part: evenly_sized(to_documents(run, selection, schema, name) for _, run in part)
    )
    balanced = Dataset(cluster, partitions.balanced(tables, sum(weights), max(weights)))
    return Corpus(balanced, schema, [], frame.columns, bool(selection.label), uuid.uuid4().hex)


def _read_catalog_table(cluster: Cluster, name: str, columns: Columns) -> Corpus:
    from pyspark.errors import AnalysisException

    try:
        frame = frame_records.session_of(cluster.context).table(name)
    except AnalysisException as error:
        cause = str(error).strip().splitlines()[0].partition(". ")[0]
        raise FeatBoostError(
            f"The table {name} cannot be read: {cause}. Check its name and Spark's catalog."
        ) from None
    corpus = documents_from_frame(cluster, frame, columns, name)
    corpus.notes.append(f"{name!r}: catalog table")
    return corpus


def _read_tables(
    cluster: Cluster, source: str, listing: Listing, columns: Columns, encoding: str | None
) -> Corpus:
    found = inspect_tables(listing.files, columns, encoding)
    if not found.tables:
        raise _empty(source)
    if columns.split:  # A wrong column nearly always shows in its first values.
        with streams.open_file(found.files[0]) as stream:
            list(found.tables[0].read(stream, Span(records=1000), found.schema))
    route = local_files if found.files[0].location.is_local else remote_files
    tables = Dataset(cluster, route.read_tables(cluster.context, found))
    notes = found.notes + listing.notes
    return Corpus(tables, found.schema, notes, found.names, found.labelled, listing.fingerprint)


def _read_folder(
    cluster: Cluster, source: str, listing: Listing, columns: Columns, encoding: str | None
) -> Corpus:
    files = listing.files
    if not any(file.size for file in files):
        raise _empty(source)
    folder = inspect_folder([file.relative for file in files], columns, encoding, source)
    route = local_files if files[0].location.is_local else remote_files
    tables = Dataset(cluster, route.read_folder(cluster.context, files, folder))
    levels = " and ".join(name for name in ("split", "label") if name in folder.names)
    note = f"{len(files):,} files, each a document" + (f", in folders by {levels}" * bool(levels))
    labelled = folder.selection.label is not None
    names = list(folder.names)
    return Corpus(
        tables, folder.schema, [note, *listing.notes], names, labelled, listing.fingerprint
    )


def _empty(source: str) -> FeatBoostError:
    return FeatBoostError(f"{source} is empty: it holds no documents. Check the path.")
