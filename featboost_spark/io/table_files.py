"""A set of table files: their columns, and their records as documents."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.errors import FeatBoostError
from featboost_spark.io import nested, streams, values
from featboost_spark.io.columns import Columns, Selection, listed
from featboost_spark.io.encodings import is_unicode
from featboost_spark.io.formats.layout import Layout, Span
from featboost_spark.io.formats.plain import TextLines
from featboost_spark.io.listing import Listing, empty_input
from featboost_spark.io.records import Records, document_schema, to_documents

_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")
_ANSWER = "answer"  # Prodigy's verdict on a row's label.
_CHECKED_RECORDS = 200


@dataclass(frozen=True)
class TableFile:
    """All that a task needs to turn one file's content into documents."""

    name: str
    layout: Layout
    selection: Selection
    partition: dict[str, Any]
    """Columns that its path holds, as in `label=spam/part-0.parquet`."""
    is_test: bool = False
    """Whether its name makes its labelled rows test rows."""

    @staticmethod
    def of(name: str, layout: Layout, columns: Columns) -> "TableFile":
        """The file with this relative path. A column that it lacks is refused."""
        if isinstance(layout, TextLines):  # A run's `--label 1` must not mean the line itself.
            columns = replace(columns, label=None, id=None)
        partition = {key: value for key, value in _partition(name) if key not in layout.names}
        selection = columns.resolve([*layout.names, *partition], name)
        if layout.has_answers and "accept" in layout.names:  # The options that were chosen.
            selection = replace(selection, label=selection.label or "accept")
        return TableFile(name, layout, selection, partition)

    @property
    def stored_names(self) -> list[str]:
        """The columns to read from the file itself."""
        names = dict.fromkeys(self.selection.names + [_ANSWER] * self.layout.has_answers)
        return [name for name in names if name not in self.partition]

    @property
    def description(self) -> str:
        """What was found, for the user."""
        facts = [self.layout.description, self.layout.encoding]
        if not self.selection.label:
            facts.append("no label column")
        elif self.layout.has_answers and self.selection.label != _ANSWER:
            facts.append(
                "Prodigy's rejected and ignored rows are unlabelled "
                "(--label answer learns accept against reject)"
            )
        elif self.selection.label in self.layout.class_names:
            facts.append("class names from its metadata")
        if self.is_test and self.selection.label:
            facts.append("its labelled rows are test rows, by its name")
        return ", ".join(filter(None, facts))

    def type_of(self, name: str) -> pa.DataType:
        """The type in which a column is kept."""
        if name in self.partition:
            return values.type_of(self.partition[name])
        return self.layout.types.get(name, pa.string())

    def read(self, content: streams.Stream, span: Span, schema: pa.Schema) -> Iterator[pa.Table]:
        """The span's documents, from the file's decompressed content or a block of it."""
        with streams.reading(self.name):
            for records in self.layout.read(content, self.stored_names, span):
                yield self.documents(records, schema)

    def documents(self, records: Records, schema: pa.Schema) -> pa.Table:
        """The documents of records that hold the `stored_names`."""
        constants = {name: [value] * records.count for name, value in self.partition.items()}
        records = replace(records, columns={**records.columns, **constants})
        classes = self.layout.class_names.get(self.selection.label or "", ())
        table = to_documents(records, self.selection, schema, self.name, classes=classes)
        labels, changed = table["label"], {}
        if self.layout.has_answers:
            void = ["ignore"] if self.selection.label == _ANSWER else ["ignore", "reject"]
            is_void = pc.is_in(values.strings(records.columns[_ANSWER]), pa.array(void))
            changed["label"] = labels = pc.if_else(is_void, None, labels)
        if self.is_test:
            # Other rows get no split, so that a share is held out if no test row has a label.
            changed["split"] = pc.if_else(labels.is_valid(), "test", None)
        return pa.table({n: changed.get(n, table[n]) for n in schema.names}, schema=schema)

    @property
    def needs_check(self) -> bool:
        """Whether `check` has anything to look for."""
        return bool(self.selection.split or self.selection.paths)

    def check(self, content: streams.Stream, schema: pa.Schema) -> None:
        """Refuse a wrong split column, or a dotted path that leads nowhere, before any work."""
        list(self.read(content, Span(records=_CHECKED_RECORDS), schema))
        for name, (column, *keys) in self.selection.paths.items():
            content.seek(0)
            misses: set[str] = set()
            with streams.reading(self.name):
                batches = self.layout.read(content, [column], Span())
                found = (nested.follow(batch.columns[column], keys, misses) for batch in batches)
                is_found = any(cell is not None for cells in found for cell in cells)
            if misses and not is_found:
                raise FeatBoostError(
                    f"{self.name} has nothing at {name!r}; the keys there are "
                    f"{listed(sorted(misses - {''}))}. Check the path."
                )


@dataclass(frozen=True)
class TableSet:
    """The table files that hold records, by their place in the listing."""

    tables: dict[int, TableFile]
    notes: list[str]

    @staticmethod
    def of(listing: Listing, layouts: Sequence[Layout | None], columns: Columns) -> "TableSet":
        """From the layout of each listed file. Missing columns and an empty input are refused."""
        names = [file.relative for file in listing.files]
        splits = list(map(_split_in_name, names))
        by_name = not columns.split and "train" in splits
        tables, described = {}, defaultdict(list)
        for index, (name, layout) in enumerate(zip(names, layouts, strict=True)):
            if layout is None or is_blank(layout, columns):
                described["empty"].append(name)
                continue
            is_test = by_name and splits[index] == "test"
            tables[index] = replace(TableFile.of(name, layout, columns), is_test=is_test)
            described[tables[index].description].append(name)
        if not tables:
            raise empty_input(listing.source)
        return TableSet(tables, [f"{listed(some, 3)}: {what}" for what, some in described.items()])

    @property
    def names(self) -> list[str]:
        """The columns of all the files."""
        found = (name for t in self.tables.values() for name in (*t.layout.names, *t.partition))
        return [name for name in dict.fromkeys(found) if name.strip()]

    @property
    def labelled(self) -> bool:
        """Whether any file has a label column."""
        return any(table.selection.label for table in self.tables.values())

    @property
    def encoding(self) -> str | None:
        """The commonest legacy encoding, else the commonest. None without text files."""
        counts = Counter(filter(None, (table.layout.encoding for table in self.tables.values())))
        return max(counts, key=lambda name: (not is_unicode(name), counts[name]), default=None)

    @property
    def schema(self) -> pa.Schema:
        """The schema of the documents of all the files."""
        kept = defaultdict(list)
        for table in self.tables.values():
            for output, name in table.selection.keep.items():
                kept[output].append(table.type_of(name))
        return document_schema(kept)


def is_blank(layout: Layout, columns: Columns) -> bool:
    """Whether a file holds no record, and no row that was only taken for a header."""
    return layout.empty and (not layout.names or columns.text_in(layout.names))


def _split_in_name(relative: str) -> str | None:
    """As in `train-00000-of-00002.parquet`, `test/0000.parquet` or `reviews_test.csv`."""
    splits = {values.SPLITS.get(word) for word in re.findall(r"[^\W\d_]+", relative.lower())}
    splits.discard(None)
    return splits.pop() if len(splits) == 1 else None


def _partition(relative: str) -> Iterator[tuple[str, Any]]:
    for folder in relative.split("/")[:-1]:
        name, equals, value = map(unquote, folder.partition("="))
        if equals and value == "__HIVE_DEFAULT_PARTITION__":
            yield name, None
        elif equals:
            yield name, int(value) if _INTEGER.fullmatch(value) else value
