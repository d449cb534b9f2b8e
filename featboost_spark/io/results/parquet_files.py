"""Arrow tables as Parquet files that Spark, pandas and DuckDB read. Nothing here needs Spark."""

import io
import json
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq

from featboost_spark.io.location import Location
from featboost_spark.io.results.schemas import portable_schema, portable_table, spark_schema

Part = tuple[str, str, pa.Table]  # The table's name, the part's name, and its rows.

# Spark decodes up to 4,096 rows of a row group at once, at several times their size.
ROW_GROUP_BYTES = 16 << 20
UNFINISHED = ".part-"  # Readers pass over hidden names.
_SPARK_SCHEMA_KEY = "org.apache.spark.sql.parquet.row.metadata"


def write_small_table(table: pa.Table, location: Location) -> None:
    """Write one Parquet file from this process."""
    location.write_bytes(_encoded(table, portable_schema(table.schema), _footer(table.schema)))


class ParquetFolders:
    """Tables of these schemas, each a folder of parts at `folder / its name`.

    The name "" is `folder` itself. To write: `clear`, `write_parts` in any number of processes,
    then `finish`. Readers take the parts in the order of their names.
    """

    def __init__(self, schemas: dict[str, pa.Schema], folder: Location) -> None:
        self.folder = folder
        self.schemas = {name: portable_schema(schema) for name, schema in schemas.items()}
        self.footers = {name: _footer(schema) for name, schema in schemas.items()}

    def clear(self) -> None:
        """Delete what an earlier attempt left."""
        for name in self.schemas:
            if name:
                (self.folder / name).delete()
            else:
                _delete_children(self.folder, "part-", UNFINISHED, "_temporary")

    def write_parts(self, parts: Iterable[Part]) -> list[tuple[str, str]]:
        """Write each part that has rows. Returns their (table's name, part's name)."""
        return [self._write(name, part, table) for name, part, table in parts if table.num_rows]

    def finish(self, written: Iterable[tuple[str, str]]) -> None:
        """Given all that `write_parts` returned, give each table without rows its schema."""
        counts = Counter(written)
        if repeated := [key for key, count in counts.items() if count > 1]:
            raise ValueError(f"parts share a name, so rows would be lost: {repeated[0]}")
        for name in self.schemas.keys() - {name for name, _ in counts}:
            self._write(name, "empty", self.schemas[name].empty_table())
        for name in {"", *self.schemas}:
            _delete_children(self.folder / name, UNFINISHED)

    def _write(self, name: str, part: str, table: pa.Table) -> tuple[str, str]:
        unfinished = self.folder / name / (UNFINISHED + uuid.uuid4().hex)
        unfinished.write_bytes(_encoded(table, self.schemas[name], self.footers[name]))
        unfinished.move_to(self.folder / name / f"part-{quote(part, safe='')}.parquet")
        return name, part


def row_groups(table: pa.Table, schema: pa.Schema) -> Iterator[pa.Table]:
    """The rows under a `portable_schema`, in tables of at most `ROW_GROUP_BYTES`."""
    if table.num_rows > 1 and table.nbytes > ROW_GROUP_BYTES:
        # Halving follows the sizes of the rows, which can be very uneven.
        yield from row_groups(table.slice(0, table.num_rows // 2), schema)
        yield from row_groups(table.slice(table.num_rows // 2), schema)
    elif table.num_rows:
        yield portable_table(table, schema)


def _footer(schema: pa.Schema) -> str:
    """Spark takes its vector types and feature names from here."""
    return json.dumps(spark_schema(schema), separators=(",", ":"), sort_keys=True)


def _encoded(table: pa.Table, schema: pa.Schema, footer: str) -> bytes:
    # Dictionaries and statistics pay for labels and ids, but only slow down vectors.
    flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
    sink = io.BytesIO()
    with pq.ParquetWriter(
        sink, schema, compression="snappy", use_dictionary=flat, write_statistics=flat
    ) as writer:
        for group in row_groups(table, schema):
            writer.write_table(group)
        writer.add_key_value_metadata({_SPARK_SCHEMA_KEY: footer})
    return sink.getvalue()


def _delete_children(folder: Location, *prefixes: str) -> None:
    for child in folder.children():
        if child.name.startswith(prefixes):
            child.delete()
