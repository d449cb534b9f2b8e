"""A set of table files: their columns, and their records as documents."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from featboost_spark.io import streams, values
from featboost_spark.io.columns import Columns, Selection, listed
from featboost_spark.io.formats import inspect_file
from featboost_spark.io.formats.layout import Layout, Span
from featboost_spark.io.location import FileInfo
from featboost_spark.io.records import Records, document_schema, to_documents

_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")


@dataclass(frozen=True)
class TableFile:
    """All that a task needs to turn one file's bytes into documents."""

    name: str
    layout: Layout
    selection: Selection
    partition: dict[str, Any]
    """Columns that its path holds, as in `label=spam/part-0.parquet`."""

    @property
    def stored_names(self) -> list[str]:
        return [name for name in self.selection.names if name not in self.partition]

    def type_of(self, name: str) -> pa.DataType:
        if name in self.partition:
            return values.type_of(self.partition[name])
        return self.layout.types.get(name, pa.string())

    def read(self, stream: streams.Stream, span: Span, schema: pa.Schema) -> Iterator[pa.Table]:
        with streams.reading(self.name):
            for records in self.layout.read(streams.decompressed(stream), self.stored_names, span):
                yield self.documents(records, schema)

    def documents(self, records: Records, schema: pa.Schema) -> pa.Table:
        constants = {name: [value] * records.count for name, value in self.partition.items()}
        records = replace(records, columns={**records.columns, **constants})
        return to_documents(records, self.selection, schema, self.name)


@dataclass(frozen=True)
class TableSet:
    files: list[FileInfo]
    tables: list[TableFile]
    notes: list[str]

    @property
    def names(self) -> list[str]:
        found = (name for table in self.tables for name in (*table.layout.names, *table.partition))
        return [name for name in dict.fromkeys(found) if name.strip()]

    @property
    def labelled(self) -> bool:
        return any(table.selection.label for table in self.tables)

    @property
    def schema(self) -> pa.Schema:
        kept = defaultdict(list)
        for table in self.tables:
            for output, name in table.selection.keep.items():
                kept[output].append(table.type_of(name))
        return document_schema(kept)


def inspect_tables(files: list[FileInfo], columns: Columns, encoding: str | None) -> TableSet:
    """Look into every file, so that a missing column is known before any job."""
    filled, tables = [], []
    described = defaultdict(list)
    for file in files:
        layout = inspect_file(file, columns, encoding)
        if layout is None or (layout.empty and (not layout.names or columns.text_in(layout.names))):
            described["empty"].append(file.relative)
            continue
        partition = {
            name: value
            for name, value in _partition_values(file.relative)
            if name not in layout.names
        }
        selection = columns.resolve([*layout.names, *partition], file.relative)
        filled.append(file)
        tables.append(TableFile(file.relative, layout, selection, partition))
        unlabelled = "" if selection.label else ", no label column"
        described[layout.description + unlabelled].append(file.relative)
    notes = [f"{listed(names, 3)}: {description}" for description, names in described.items()]
    return TableSet(filled, tables, notes)


def _partition_values(relative: str) -> Iterator[tuple[str, Any]]:
    for folder in relative.split("/")[:-1]:
        name, equals, value = map(unquote, folder.partition("="))
        if equals and value == "__HIVE_DEFAULT_PARTITION__":
            yield name, None
        elif equals:
            yield name, int(value) if _INTEGER.fullmatch(value) else value
