"""Large files on a Hadoop file system: which of Spark's readers can fetch each in parts."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

import pyarrow as pa

from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.reading import fetching, frame_records, partitions
from featboost_spark.errors import FeatBoostError
from featboost_spark.io import formats, streams
from featboost_spark.io.columns import Columns
from featboost_spark.io.compression import decompressed
from featboost_spark.io.encodings import Encodings
from featboost_spark.io.formats.columnar import Columnar
from featboost_spark.io.formats.layout import Layout
from featboost_spark.io.location import FileInfo
from featboost_spark.io.records import Records, evenly_sized
from featboost_spark.io.results.schemas import spark_schema
from featboost_spark.io.table_files import TableFile

WHOLE_FILE_BYTES = 32_000_000
"""Up to this, a file of any format is fetched whole."""
MAX_WHOLE_FILE_BYTES = 1_000_000_000
EXAMPLES = 32
"""The most large files that the driver looks into."""

_SPARK_DECOMPRESSES = (".gz", ".bz2", ".deflate", ".snappy", ".lz4")
_TELLING_RECORDS = 1000


def choose_readers(
    files: Mapping[int, FileInfo], columns: Columns, encodings: Encodings
) -> tuple[dict[int, Layout], dict[int, FileInfo]]:
    """Of the numbered files: the layouts of those for `read_columnar`, and those of lines.

    The others are fetched whole. Among many large files, one stands for all whose names differ
    only in numbers, or else for its suffix.
    """
    large = {at: file for at, file in files.items() if file.size > WHOLE_FILE_BYTES}
    for varying in ("^$", r"[\da-f]*\d[\da-f]*|\b[a-f]{4,}\b|[^/]*=[^/]*", r"^.*(?=\.)", ".*"):
        kinds = {at: re.sub(varying, "", file.relative) for at, file in large.items()}
        if len(set(kinds.values())) <= EXAMPLES:
            break
    examples = {kinds[at]: file for at, file in reversed(large.items())}
    ways = {kind: _way_to_fetch(file, columns, encodings) for kind, file in examples.items()}
    columnar, by_lines = {}, {}
    for at, file in large.items():
        way = not fetching.is_hidden(file) and ways[kinds[at]]
        if isinstance(way, Layout):
            columnar[at] = way
        elif way:
            by_lines[at] = file
        elif file.size > MAX_WHOLE_FILE_BYTES:
            raise FeatBoostError(
                f"{file.location} is over {MAX_WHOLE_FILE_BYTES // 10**6:,} MB, and Spark cannot "
                "read it in parts. Split it, or save it as UTF-8 CSV, or as Parquet with times "
                "in microseconds."
            )
    return columnar, by_lines


def _way_to_fetch(file: FileInfo, columns: Columns, encodings: Encodings) -> Layout | bool:
    """The layout of a file for a columnar reader. For any other, whether it can come as lines."""
    name = file.relative
    with streams.reading(name), streams.open_file(file) as raw:
        if formats.is_columnar(raw.peek()):
            layout = formats.inspect_file(raw, name, file.size, columns, encodings)
            return layout if isinstance(layout, Columnar) and layout.spark_reads else False
        content = decompressed(raw, name)
        spark_agrees = (content is not raw) == name.endswith(_SPARK_DECOMPRESSES)
        is_framed = name.endswith(".lz4") and raw.peek()[:1] == b"\x04"  # Not Hadoop's LZ4.
        head = content.read(streams.SAMPLE_BYTES)
        return spark_agrees and not is_framed and formats.is_made_of_lines(head, name)


def read_columnar(
    cluster: Cluster,
    format_name: str,
    kinds: tuple[tuple[str, pa.DataType], ...],
    members: list[tuple[FileInfo, TableFile]],
    schema: pa.Schema,
) -> Dataset[pa.Table]:
    """The tables of "parquet" or "orc" files whose stored columns have these names and types."""
    from pyspark.sql.types import StructType

    # Left to find the schema, Spark fails on any column of a type that it lacks, used or not.
    wanted = StructType.fromJson(spark_schema(pa.schema(kinds)))
    reader = frame_records.session_of(cluster).read.option("recursiveFileLookup", "true")
    frame = reader.load([fetching.literal_path(file) for file, _ in members], format_name, wanted)
    places = fetching.file_places()
    runs, weights = frame_records.numbered_records(cluster, frame, wanted.names, *places)
    tables = cluster.share({file.location.path: table for file, table in members})

    def documents(uri: str, records: Records) -> pa.Table:
        table = tables.value[unquote(uri)]
        # Spark gives nulls for a column that a file lacks, and the driver has not seen every file.
        texts = [records.columns.get(name, ()) for name in table.selection.text]
        if all(getattr(t, "null_count", 0) == records.count >= _TELLING_RECORDS for t in texts):
            raise FeatBoostError(
                f"{table.name} has no text in {table.selection.text[0]!r}. Check that its columns "
                "are those of the files beside it."
            )
        return table.documents(records, schema)

    found = runs.map_partitions(lambda _, some: evenly_sized(documents(*run) for run in some))
    return partitions.balanced(found, sum(weights), max(weights))
