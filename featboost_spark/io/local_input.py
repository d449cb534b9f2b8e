"""Input on the local disk, cut into pieces that any process can read. Nothing here needs Spark."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate, groupby
from typing import Any

import pyarrow as pa

from featboost_spark.io import streams
from featboost_spark.io.columns import Columns
from featboost_spark.io.compression import decompressed
from featboost_spark.io.encodings import Encodings
from featboost_spark.io.folders import Folder, inspect_folder
from featboost_spark.io.formats import inspect_file
from featboost_spark.io.formats.layout import CountedLayout, Span
from featboost_spark.io.formats.lines import Count, LineLayout, block_spans
from featboost_spark.io.listing import Listing
from featboost_spark.io.location import FileInfo
from featboost_spark.io.records import evenly_sized
from featboost_spark.io.table_files import TableFile, TableSet

FILE_WEIGHT = 500
"""What opening a file costs, in bytes of text."""
SMALL_FILE_BYTES = 32_000_000
"""Up to this, going through a file once more costs less than a round of tasks."""

Piece = Callable[[], Iterable[pa.Table]]
Mapper = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]
"""Does what `map` does, perhaps in parallel."""
_Range = tuple[int, int | None]


def inspect_local(listing: Listing, columns: Columns, encodings: Encodings) -> TableSet | Folder:
    """Look into every table file, so that a missing column is known before any work."""
    if not listing.are_tables:
        return inspect_folder(listing, columns, encodings)
    layouts = []
    for file in listing.files:
        with streams.reading(file.relative), streams.open_file(file) as raw:
            layouts.append(inspect_file(raw, file.relative, file.size, columns, encodings))
    found = TableSet.of(listing, layouts, columns)
    schema = found.schema
    for index, table in found.tables.items():
        if table.needs_check:
            with _opened(listing.files[index]) as content:
                table.check(content, schema)
    return found


def weights(listing: Listing, found: TableSet | Folder) -> list[int]:
    """Roughly the bytes of text in each file that is read."""
    if isinstance(found, Folder):
        return [file.size + FILE_WEIGHT for file in listing.files]
    return [table.layout.weight + FILE_WEIGHT for table in found.tables.values()]


def can_be_cut(table: TableFile) -> bool:
    """Whether several tasks can share the file. Each decompresses all before its own block."""
    layout = table.layout
    if not isinstance(layout, LineLayout):
        return True
    return layout.can_be_cut and not (layout.compressed and layout.weight > 2 * SMALL_FILE_BYTES)


def cut(
    listing: Listing, found: TableSet | Folder, count: int, mapper: Mapper = map
) -> list[list[Piece]]:
    """The input in order, as at most `count` groups of pieces, of about equal weight.

    `mapper` counts the blocks of large files of lines. Pieces can be pickled.
    """
    sizes = weights(listing, found)
    share, starts = sum(sizes) / count, list(accumulate(sizes, initial=0))
    if isinstance(found, Folder):
        runs = groupby(range(len(sizes)), lambda at: int((starts[at] + sizes[at] / 2) / share))
        return [[partial(_documents, found, [listing.files[at] for at in run])] for _, run in runs]
    groups: list[list[Piece]] = [[] for _ in range(count)]
    schema = found.schema
    for (index, table), size, start in zip(found.tables.items(), sizes, starts, strict=False):
        # A file is cut where the groups meet, unless that would only shave off a sliver.
        first = min(int(start / share + 0.1), count - 1)
        last = max(first, int((start + size) / share - 0.1)) if can_be_cut(table) else first
        fractions = [(group * share - start) / size for group in range(first + 1, last + 1)]
        pieces = table_pieces(listing.files[index], table, schema, fractions, mapper)
        for group, piece in enumerate(pieces, first):
            groups[group].append(piece)
    return [group for group in groups if group]


def table_pieces(
    file: FileInfo, table: TableFile, schema: pa.Schema, fractions: Sequence[float], mapper: Mapper
) -> list[Piece]:
    """One table file as pieces that meet at about these rising fractions of it."""
    layout, read = table.layout, partial(_records, file, table, schema)
    if isinstance(layout, CountedLayout):
        return [partial(read, (0, None), span) for span in layout.cut(fractions)]
    assert isinstance(layout, LineLayout)
    bounds = sorted({max(1, int(fraction * layout.weight)) for fraction in fractions})
    ranges: list[_Range] = list(zip([0, *bounds], [*bounds, None], strict=True))
    mapper = mapper if layout.weight > SMALL_FILE_BYTES else map

    def count(carries: dict[_Range, str]) -> dict[_Range, Count]:
        counts = mapper(partial(_count, file, layout), list(carries.items()))
        return dict(zip(carries, counts, strict=True))

    return [partial(read, *block) for block in block_spans([ranges], count).items()]


def read_pieces(pieces: Iterable[Piece]) -> Iterator[pa.Table]:
    """The documents of these pieces, in order."""
    return evenly_sized(table for piece in pieces for table in piece())


@contextmanager
def _opened(file: FileInfo, start: int = 0, end: int | None = None) -> Iterator[streams.Stream]:
    """A file's content, or only the lines that begin between two of its bytes."""
    with streams.reading(file.relative), streams.open_file(file) as raw:
        content = decompressed(raw, file.relative)
        if start:
            content.seek(start - 1)
            content.readline()
        if end is not None:
            block = content.read(max(0, end - content.tell()))
            rest = content.readline() if block[-1:] not in b"\n" else b""
            content = streams.in_memory(block + rest)
        yield content


def _count(file: FileInfo, layout: LineLayout, block: tuple[_Range, str]) -> Count:
    (start, end), carry = block
    with _opened(file, start, end) as content:
        return layout.count(content, carry, is_first=not start)


def _records(
    file: FileInfo, table: TableFile, schema: pa.Schema, block: _Range, span: Span
) -> Iterator[pa.Table]:
    with _opened(file, *block) as content:
        yield from table.read(content, span, schema)


def _documents(folder: Folder, files: list[FileInfo]) -> Iterator[pa.Table]:
    return folder.read((file.relative, partial(streams.open_file, file)) for file in files)
