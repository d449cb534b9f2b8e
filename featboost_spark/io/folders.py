"""Folders in which each file is a document and each sub-folder a class."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import pyarrow as pa

from featboost_spark.io import problems, streams
from featboost_spark.io.columns import Columns, Selection, loose
from featboost_spark.io.compression import decompressed
from featboost_spark.io.encodings import Encodings
from featboost_spark.io.formats.layout import BATCH_BYTES, BATCH_RECORDS
from featboost_spark.io.listing import Listing
from featboost_spark.io.records import Records, document_schema, to_documents
from featboost_spark.io.values import SPLITS
from featboost_spark.text.markup import MAX_DOCUMENT_BYTES, TOO_LARGE

Opener = Callable[[], streams.Stream]
_SAMPLED_FILES, _SAMPLED_BYTES = 20, 8192


@dataclass(frozen=True)
class Folder:
    """All that a task needs to turn a folder's files into documents."""

    names: list[str]
    selection: Selection
    encodings: Encodings
    encoding: str
    notes: list[str]

    @property
    def labelled(self) -> bool:
        """Whether the documents have a label column."""
        return self.selection.label is not None

    @property
    def schema(self) -> pa.Schema:
        """The schema of the tables that `read` gives."""
        return document_schema(dict.fromkeys(self.selection.keep, ()))

    def read(self, files: Iterable[tuple[str, Opener]]) -> Iterator[pa.Table]:
        """The documents of these files, each given by its relative path and a way to open it."""
        rows, size = [], 0
        for relative, opener in files:
            text, problem = self._text(relative, opener)
            rows.append((relative, text, problem, *self._parts(relative)))
            size += len(text)
            if size >= BATCH_BYTES or len(rows) >= BATCH_RECORDS:
                yield self._table(rows)
                rows, size = [], 0
        if rows:
            yield self._table(rows)

    def too_large(self, relatives: list[str]) -> pa.Table:
        """The rows of files that are not worth fetching."""
        return self._table([(name, "", TOO_LARGE, *self._parts(name)) for name in relatives])

    def _parts(self, relative: str) -> tuple[str | None, str | None, str | None]:
        """The split, the label and the folders below the class."""
        folders = relative.split("/")[:-1]
        split = folders.pop(0) if folders and "split" in self.names else None
        label = folders.pop(0) if folders else None
        if split and "unlabelled" in (SPLITS[loose(split)], SPLITS.get(loose(label or ""))):
            split, label = "unlabelled", None
        return split, label, "/".join(folders) or None

    def _text(self, relative: str, opener: Opener) -> tuple[str, str | None]:
        try:
            with opener() as stream:
                data = _at_most(decompressed(stream, relative), MAX_DOCUMENT_BYTES)
        except streams.READ_ERRORS:
            return "", problems.UNREADABLE_FILE
        if data is None:
            return "", TOO_LARGE
        if streams.is_binary(data):
            return "", problems.NOT_TEXT
        try:
            return self.encodings.decode_document(data), None
        except UnicodeError:
            return "", problems.ENCODING

    def _table(self, rows: Sequence[tuple[str | None, ...]]) -> pa.Table:
        ids, texts, reasons, splits, labels, folders = zip(*rows, strict=True)
        columns = {"id": ids, "text": texts, "label": labels, "split": splits, "folder": folders}
        records = Records(columns, 0, len(rows), problems=reasons)
        return to_documents(records, self.selection, self.schema, "", pa.array(ids, pa.string()))


def _at_most(stream: streams.Stream, limit: int) -> bytes | None:
    # One large read would allocate the whole limit for every small file.
    data = stream.read(1 << 16)
    if len(data) == 1 << 16:
        data += stream.read(limit)
    return data if len(data) <= limit else None


def inspect_folder(listing: Listing, columns: Columns, encodings: Encodings) -> Folder:
    """What the listing's folders mean, and the usual encoding of its documents."""
    files = listing.files
    paths = {tuple(file.relative.split("/")[:-1]) for file in files}
    tops = {SPLITS.get(loose(path[0])) for path in paths if path}
    depth = max(map(len, paths))
    # As in train/CLASS/FILE beside test/CLASS/FILE.
    by_split = depth > 1 and "train" in tops and None not in tops
    levels = (("split", "label", "folder") if by_split else ("label", "folder"))[:depth]
    if by_split:
        columns = replace(columns, split=columns.split or "split")
    names = ["id", "text", *levels]
    selection = columns.resolve(names, listing.source)

    samples = []
    for file in files[:: -(-len(files) // _SAMPLED_FILES)]:
        with suppress(*streams.READ_ERRORS), streams.open_file(file) as stream:
            samples.append(decompressed(stream, file.relative).read(_SAMPLED_BYTES))
    texts = [data for data in samples if not streams.is_binary(data)]
    by = " and ".join(level for level in levels if level != "folder")
    note = f"{len(files):,} files, each a document" + (f", in folders by {by}" if by else "")
    return Folder(names, selection, encodings, encodings.of_folder(texts, listing.source), [note])
