"""Input on any other Hadoop file system. Spark fetches the bytes for the parsers of local files.

The driver looks only into a few large files, to choose how Spark fetches them. Tasks do the rest.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import pyarrow as pa

from featboost_spark.engine.cluster import Cluster, Shared
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.reading import fetching, large_files, partitions
from featboost_spark.engine.reading.fetching import BlockId, Blocks
from featboost_spark.errors import FeatBoostError
from featboost_spark.io import formats, streams
from featboost_spark.io.columns import Columns
from featboost_spark.io.compression import decompressed
from featboost_spark.io.encodings import Encodings
from featboost_spark.io.folders import Folder
from featboost_spark.io.formats.json_records import JsonLines, survey_lines
from featboost_spark.io.formats.layout import Layout, Span
from featboost_spark.io.formats.lines import Count, LineLayout, block_spans
from featboost_spark.io.listing import Listing
from featboost_spark.io.local_input import FILE_WEIGHT
from featboost_spark.io.location import Location
from featboost_spark.io.records import evenly_sized
from featboost_spark.io.table_files import TableFile, TableSet, is_blank
from featboost_spark.text.markup import MAX_DOCUMENT_BYTES


def read_folder(cluster: Cluster, listing: Listing, folder: Folder) -> Dataset[pa.Table]:
    """The tables of a listing whose files are documents."""
    files = {at: file for at, file in enumerate(listing.files) if file.size <= MAX_DOCUMENT_BYTES}
    names = cluster.share([file.relative for file in listing.files])

    def documents(_: int, blocks: Iterable[tuple[BlockId, bytes]]) -> Iterator[pa.Table]:
        openers = ((names.value[at.file], partial(streams.in_memory, data)) for at, data in blocks)
        return evenly_sized(folder.read(openers))

    weight = sum(file.size + FILE_WEIGHT for file in files.values())
    fetched = fetching.whole_files(cluster, files, partitions.count_for(cluster, weight))
    tables = partitions.balanced(fetched.map_partitions(documents), weight)
    if oversized := [file.relative for file in listing.files if file.size > MAX_DOCUMENT_BYTES]:
        return tables.followed_by(Dataset.of(cluster, [folder.too_large(oversized)]))
    return tables


def read_tables(
    cluster: Cluster, listing: Listing, columns: Columns, encodings: Encodings
) -> tuple[TableSet, Dataset[pa.Table]]:
    """What a listing of table files holds, and its tables."""
    files = dict(enumerate(listing.files))
    columnar, by_lines = large_files.choose_readers(files, columns, encodings)
    whole = {at: file for at, file in files.items() if at not in columnar and at not in by_lines}
    count = partitions.count_for(cluster, sum(file.size + FILE_WEIGHT for file in whole.values()))
    blocks = fetching.whole_files(cluster, whole, count)
    if by_lines:
        blocks = blocks.followed_by(fetching.line_blocks(cluster, by_lines))
    blocks.cache(disk_only=True)  # They are read up to three times, and fetched once.
    layouts, ids = _inspect(blocks, listing, columns, encodings)
    found = TableSet.of(listing, [columnar.get(at) or layouts.get(at) for at in files], columns)

    alike = defaultdict(list)
    for at in sorted(columnar.keys() & found.tables.keys()):
        table = found.tables[at]
        kinds = tuple((name, table.layout.types[name]) for name in table.stored_names)
        alike[table.layout.description.lower(), kinds].append((files[at], table))
    parts = [
        large_files.read_columnar(cluster, *key, some, found.schema) for key, some in alike.items()
    ]
    if fetched := {at: table for at, table in found.tables.items() if at not in columnar}:
        parts.append(_read_blocks(blocks, ids, fetched, found.schema))
    return found, reduce(Dataset.followed_by, parts)


def file_contents(cluster: Cluster, folder: Location, files: list[Location]) -> Dataset[bytes]:
    """The bytes of each of a folder's data files, read by tasks."""
    if folder.is_local or not files:
        return Dataset.of(cluster, files).map(lambda file: file.read_bytes())
    return Dataset(cluster, cluster.context.binaryFiles(folder.uri, len(files)).values())


def _on_blocks(blocks: Blocks, job: Callable[[BlockId, bytes], Any]) -> Dataset[Any]:
    """Each id with the job's result or its FeatBoostError, which in a task would be retried."""

    def attempt(block: tuple[BlockId, bytes]) -> tuple[BlockId, Any]:
        try:
            return block[0], job(*block)
        except FeatBoostError as error:
            return block[0], error

    return blocks.map(attempt)


def _results(attempts: list[tuple[BlockId, Any]]) -> dict[BlockId, Any]:
    results = dict(sorted(attempts))
    for result in results.values():
        if isinstance(result, FeatBoostError):
            raise result
    return results


def _inspect(
    blocks: Blocks, listing: Listing, columns: Columns, encodings: Encodings
) -> tuple[dict[int, Layout | None], dict[int, list[BlockId]]]:
    """Each fetched file's layout, and the ids of its blocks in order."""
    files = blocks.cluster.share([(file.relative, file.size) for file in listing.files])

    def inspect(block: BlockId, data: bytes) -> Any:
        stream = streams.in_memory(data)
        if block.is_first:
            return formats.inspect_file(stream, *files.value[block.file], columns, encodings)
        # In JSON Lines, a column may first appear anywhere.
        return (
            survey_lines(stream, columns, encodings.given or "utf-8") if data[:1] == b"{" else None
        )

    attempts = _on_blocks(blocks, inspect)
    if blocks.partitions > blocks.cluster.cores:  # A wrong column should not cost a whole fetch.
        for block, first in _results(attempts.take(1)).items():
            if isinstance(first, Layout) and not is_blank(first, columns):
                wanted = Columns(columns.text) if isinstance(first, JsonLines) else columns
                TableFile.of(listing.files[block.file].relative, first, wanted)
    layouts: dict[int, Layout | None] = {}
    ids = defaultdict(list)
    for block, result in _results(attempts.collect()).items():
        ids[block.file].append(block)
        if block.is_first:
            layouts[block.file] = result
        elif not (isinstance(layout := layouts[block.file], LineLayout) and layout.can_be_cut):
            raise FeatBoostError(
                f"{listing.files[block.file].relative} is in another format than the large files "
                "that are named like it. Save them all in one format and encoding."
            )
        elif result and isinstance(layout, JsonLines):
            layouts[block.file] = replace(layout, **(layout.survey | result).fields)
    return layouts, ids


def _read_blocks(
    blocks: Blocks, ids: dict[int, list[BlockId]], files: dict[int, TableFile], schema: pa.Schema
) -> Dataset[pa.Table]:
    cluster = blocks.cluster
    tables: Shared[dict[int, Any]] = cluster.share(files)
    blocks = blocks.flat_map(lambda block: [block] if block[0].file in tables.value else [])

    def content(block: BlockId, data: bytes) -> streams.Stream:
        table, stream = tables.value[block.file], streams.in_memory(data)
        return decompressed(stream, table.name) if block.is_first else stream

    def check(block: BlockId, data: bytes) -> None:
        if block.is_first:
            tables.value[block.file].check(content(block, data), schema)

    def count(carries: dict[BlockId, str]) -> dict[BlockId, Count]:
        def one(block: BlockId, data: bytes) -> Count:
            layout = tables.value[block.file].layout
            return layout.count(streams.in_memory(data), carries[block], block.is_first)

        stale = blocks.flat_map(lambda block: [block] if block[0] in carries else [])
        return _results(_on_blocks(stale, one).collect())

    if any(table.needs_check for table in files.values()):
        _results(_on_blocks(blocks, check).collect())
    spans = cluster.share(block_spans([ids[at] for at in files if len(ids[at]) > 1], count))

    def read(block: BlockId, data: bytes) -> Iterator[pa.Table]:
        span = spans.value.get(block, Span())
        return tables.value[block.file].read(content(block, data), span, schema)

    found = blocks.map_partitions(lambda _, some: evenly_sized(t for b in some for t in read(*b)))
    weight = sum(table.layout.weight + FILE_WEIGHT for table in files.values())
    heaviest = max(table.layout.weight // len(ids[at]) for at, table in files.items())
    return partitions.balanced(found, weight, heaviest)
