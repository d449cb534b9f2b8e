"""Files as streams of bytes."""

import io
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from featboost_spark.errors import FeatBoostError
from featboost_spark.io.location import FileInfo

Stream = io.BufferedReader
READ_ERRORS = (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError, pa.ArrowException)
SAMPLE_BYTES = 1 << 18

_BINARY = re.compile(
    rb"%PDF-|PK\x03\x04|\x89PNG|\xff\xd8\xff|GIF8[79]a|\xd0\xcf\x11\xe0|\x7fELF|PAR1\x15|"
    rb"SEQ\x06|Obj\x01|ARROW1\0|\xff{4}|.{1,4}(?:SNAPPY\0|sNaPpY)|\x89LZO|7z\xbc\xaf|"
    rb"RIFF....(?:WEBP|WAVE|AVI )|.{257}ustar[\0 ]",
    re.DOTALL,
)


class SeekableReader(io.RawIOBase):
    """A base for streams that can fetch the bytes at any position."""

    _position = 0
    size = 0

    def fetch(self, start: int, most: int) -> bytes:
        """Some of the bytes from `start`, or none at the end."""
        raise NotImplementedError

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self.fetch(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class _RemoteFile(SeekableReader):
    def __init__(self, file: FileInfo) -> None:
        self._location, self.size = file.location, file.size

    def fetch(self, start: int, most: int) -> bytes:
        return self._location.read_bytes(start, most)


def open_file(file: FileInfo) -> Stream:
    """The file's bytes as they are stored. Off the local disk, only the driver can read them."""
    if file.location.is_local:
        return Path(file.location.path).open("rb")
    return io.BufferedReader(_RemoteFile(file), SAMPLE_BYTES)


def is_remote(stream: Stream) -> bool:
    """Whether each read of the stream is a request to another file system."""
    return isinstance(stream.raw, _RemoteFile)


def in_memory(data: bytes) -> Stream:
    """A stream of these bytes."""
    return io.BufferedReader(io.BytesIO(data))  # type: ignore[type-var, return-value]


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Name the file when it turns out to be damaged or out of reach."""
    try:
        yield
    except READ_ERRORS as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise FeatBoostError(
            f"{name} cannot be read: {cause}. Check that the file is whole and readable."
        ) from None


def is_binary(head: bytes) -> bool:
    """Whether these are the first bytes of a picture, an archive, a PDF or the like."""
    return _BINARY.match(head) is not None
