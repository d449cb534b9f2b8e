"""Compressed files, those of Hadoop's codecs included."""

import bz2
import gzip
import io
import lzma
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import pyarrow as pa

from featboost_spark.io.streams import SAMPLE_BYTES, SeekableReader, Stream

SUFFIX = r"(?:\.(?:gz|gzip|bz2|xz|zstd?|deflate|snappy|lz4))?"
"""A pattern for the end of a name that may be a compressed file's."""

_MARKS = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<bz2>BZh\d1AY&SY)|(?P<xz>\xfd7zXZ\x00)|"
    rb"(?P<zstd>\x28\xb5\x2f\xfd)|(?P<lz4>\x04\x22\x4d\x18)"
)
_OPENERS: dict[Any, Any] = {"gzip": gzip.open, "bz2": bz2.open, "xz": lzma.open}


def decompressed(stream: Stream, name: str) -> Stream:
    """The content of a stream that is at its start: the stream itself, unless it is compressed.

    The first bytes decide. Hadoop's codecs leave no mark there, so the file's name tells them.
    """
    head, suffix = stream.peek(10), name.rpartition(".")[2].lower()
    mark = _MARKS.match(head)
    if mark and mark.lastgroup in _OPENERS:
        return _OPENERS[mark.lastgroup](stream)
    if mark or (suffix == "deflate" and head[:1] == b"\x78"):
        chunks = partial(_frames, stream, mark.lastgroup if mark else "gzip")  # It reads zlib too.
    elif suffix in ("snappy", "lz4") and head[:1] < b"\x08":
        chunks = partial(_hadoop_blocks, stream, "lz4_raw" if suffix == "lz4" else suffix)
    else:
        return stream
    return io.BufferedReader(_Chunks(chunks), SAMPLE_BYTES)


class _Chunks(SeekableReader):
    """Chunks of bytes as one stream, which goes back by starting again."""

    def __init__(self, chunks: Callable[[], Iterator[bytes]]) -> None:
        self._restart = chunks
        self._chunks, self._chunk, self._start = chunks(), b"", 0

    def fetch(self, start: int, most: int) -> bytes:
        if start < self._start:
            self._chunks, self._chunk, self._start = self._restart(), b"", 0
        while start >= self._start + len(self._chunk) and (chunk := next(self._chunks, None)):
            self._chunk, self._start = chunk, self._start + len(self._chunk)
        return self._chunk[start - self._start :][:most]


def _frames(stream: Stream, codec: Any) -> Iterator[bytes]:
    stream.seek(0)
    # Arrow closes what it is given, and the stream may be read again.
    source = pa.PythonFile(SimpleNamespace(read=stream.read, close=bool, closed=False), "r")
    with pa.CompressedInputStream(source, codec) as content:
        yield from iter(partial(content.read, SAMPLE_BYTES), b"")


def _hadoop_blocks(stream: Stream, codec: str) -> Iterator[bytes]:
    """Each block is its size, then compressed chunks, each after its own compressed size."""

    def exactly(count: int) -> bytes:
        if len(data := stream.read(count)) < count:
            raise EOFError("it ends inside a compressed block")
        return data

    def inflated(data: bytes, size: int) -> bytes:
        try:
            return pa.decompress(data, size, codec, asbytes=True)
        except (OSError, pa.ArrowInvalid):
            return b""

    stream.seek(0)
    while stream.peek(1):
        left = int.from_bytes(exactly(4))
        while left:
            inflate, size = partial(inflated, exactly(int.from_bytes(exactly(4)))), left
            if inflate(left - 1):  # Arrow does not tell a chunk's size: it is the least that fits.
                size = bisect_left(range(left), True, key=lambda room: bool(inflate(room)))
            if not (chunk := inflate(size)):
                raise OSError("a compressed block is damaged")
            left -= size
            yield chunk
