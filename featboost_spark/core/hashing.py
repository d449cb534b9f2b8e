"""Seeded 64-bit hashes, which decide splits, folds, blocks and ties."""

import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.compiled import compiled, inlined
from featboost_spark.core.vectors import Matrix, as_sparse


@inlined
def scramble(value: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser, for compiled callers."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@compiled
def hash_spans(data: np.ndarray, offsets: np.ndarray, seeds: np.ndarray) -> None:
    """Replace each seed with the hash of the bytes data[offsets[i]:offsets[i + 1]]."""
    for span in range(len(seeds)):
        value = scramble(seeds[span] + np.uint64(0x9E3779B97F4A7C15))
        for at in range(offsets[span], offsets[span + 1]):
            value = (value ^ np.uint64(data[np.uint64(at)])) * np.uint64(0x100000001B3)
        seeds[span] = scramble(value)


def _hashed(data: np.ndarray, offsets: np.ndarray, seeds: np.ndarray | int) -> np.ndarray:
    hashes = np.empty(len(offsets) - 1, np.uint64)
    hashes[:] = seeds
    data = np.ascontiguousarray(data).view(np.uint8)
    data.flags.writeable = False  # One compiled signature, whoever owns the buffer.
    hash_spans(data, offsets.astype(np.int64), hashes)
    return hashes


def string_bytes(strings: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """The array's UTF-8 buffer, and where each string starts and ends in it."""
    _, offsets, data = strings.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(strings) + 1, 4 * strings.offset)
    buffer = np.frombuffer(data or b"", np.uint8)
    buffer.flags.writeable = False
    return buffer, bounds


def hash_strings(strings: pa.StringArray, seed: int = 0) -> np.ndarray:
    """uint64[strings]: the seeded hash of each string's bytes."""
    return _hashed(*string_bytes(strings), seed)


def hash_rows(column: pa.Array | Matrix, seed: int = 0) -> np.ndarray:
    """A hash of each row's content: a text, a page, a list of tokens or a vector."""
    if not isinstance(column, pa.Array):
        rows = as_sparse(column, np.float64)
        pointers = rows.indptr.astype(np.int64)
        of_indices = _hashed(rows.indices.astype(np.int32), 4 * pointers, seed)
        return _hashed(rows.data, 8 * pointers, of_indices)
    if pa.types.is_struct(column.type):
        column = column.field("text")
    elif pa.types.is_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), "\0")
    return hash_strings(column.fill_null(""), seed)


def hash_table(table: pa.Table) -> np.ndarray:
    """A hash of each row's cells as text. Cells that hold lists or structs do not count."""
    hashes = np.zeros(len(table), np.uint64)
    for column in table.columns:
        if not pa.types.is_nested(column.type):
            hashes = _hashed(
                *string_bytes(column.combine_chunks().cast(pa.string()).fill_null("")), hashes
            )
    return hashes


def draw(hashes: np.ndarray, purpose: str) -> np.ndarray:
    """A number in [0, 1) for each hash. Different purposes draw independently."""
    spans = 8 * np.arange(len(hashes) + 1)
    return fraction(_hashed(hashes, spans, zlib.crc32(purpose.encode())))


def fraction(hashes: np.ndarray) -> np.ndarray:
    """Each hash's place in [0, 1), in the hashes' own order."""
    return (hashes >> np.uint64(11)) / 2.0**53


def distinct(values: np.ndarray) -> np.ndarray:
    """The different values, ascending."""
    # Asked for the counts, NumPy sorts. Otherwise it fills a hash set, which is far slower.
    return np.unique(values, return_counts=True)[0]


def bucket(hashes: np.ndarray, buckets: int) -> np.ndarray:
    """Which of so many equal, ordered ranges each hash lies in."""
    return np.minimum((fraction(hashes) * buckets).astype(np.int64), buckets - 1)
