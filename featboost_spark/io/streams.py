"""Files as streams of bytes, and bytes as text."""

import bz2
import codecs
import gzip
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
COMPRESSED_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz")
SAMPLE_BYTES = 1 << 18

_COMPRESSION = re.compile(rb"(?P<gzip>\x1f\x8b\x08)|(?P<bz2>BZh\d1AY&SY)|(?P<xz>\xfd7zXZ\x00)")
_OPENERS: dict[Any, Any] = {"gzip": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_BINARY = re.compile(
    rb"%PDF-|PK\x03\x04|\x89PNG|\xff\xd8\xff|GIF8[79]a|\xd0\xcf\x11\xe0|\x7fELF|PAR1\x15|"
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|RIFF....(?:WEBP|WAVE|AVI )|.{257}ustar[\0 ]",
    re.DOTALL,
)
# Three high bytes in a row, an unused byte, or a symbol inside a word.
_UNLIKE_CP1252 = re.compile(
    rb"[\xb0-\xff]{3}|[\x81\x8d\x8f\x90\x9d]|"
    rb"[a-z][\x82-\x84\x86-\x8e\x9f\xa1-\xac\xb1-\xb3\xb9-\xbf][a-z]"
)
_WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class _HadoopFile(io.RawIOBase):
    """Lets the driver look into a file on any file system."""

    def __init__(self, file: FileInfo) -> None:
        self._file = file
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._file.location.read_bytes(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def open_file(file: FileInfo) -> Stream:
    if file.location.is_local:
        return Path(file.location.path).open("rb")
    return io.BufferedReader(_HadoopFile(file), SAMPLE_BYTES)


def in_memory(data: bytes) -> Stream:
    return io.BufferedReader(io.BytesIO(data))  # type: ignore[type-var, return-value]


def decompressed(stream: Stream) -> Stream:
    """The stream itself, unless its first bytes say that it is compressed."""
    mark = _COMPRESSION.match(stream.peek(10))
    return _OPENERS[mark.lastgroup](stream) if mark else stream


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


def checked_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError):
        raise FeatBoostError(
            f"The encoding {name!r} is not known. Give --encoding a name such as utf-8 or cp1251."
        ) from None
    return codecs.lookup(name).name.removesuffix("-sig")


def unicode_encoding(data: bytes) -> str | None:
    """The form of Unicode that these bytes are in, or None when they are in a legacy encoding."""
    for mark, encoding in _WIDE_MARKS.items():
        if data.startswith(mark):
            return encoding
    if data.count(0, 0, 200) * 8 > len(data[:200]):
        wide = _likeliest(data[: min(len(data), 4000) // 2 * 2], ["utf_16_le", "utf_16_be"])
        if wide:
            return wide
    # A few damaged bytes must not turn a UTF-8 file into another encoding. The last may be cut.
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(data)
    damaged = text.count("\ufffd") - data.count("\ufffd".encode())
    if data.startswith(codecs.BOM_UTF8) or not damaged:
        return "utf-8"
    return "utf-8" if len(text) - len(text.encode("ascii", "ignore")) > 2 * damaged else None


def table_encoding(stream: Stream, name: str) -> str:
    """The encoding of a table, judged from the first stretch of it that is not plain ASCII."""
    data = stream.read(SAMPLE_BYTES)
    for _ in range(256):
        if (
            not data.isascii()
            or b"\0" in data[:200]
            or not (following := stream.read(SAMPLE_BYTES))
        ):
            break
        data = following
    # The line end lets a last byte count that could have begun a UTF-8 character.
    data += stream.read(SAMPLE_BYTES) or b"\n"
    encoding = unicode_encoding(data) or ("cp1252" if _reads_as_cp1252(data) else None)
    if encoding is None:
        raise FeatBoostError(
            f"{name} is not in UTF-8, UTF-16 or Windows-1252. Name its encoding with --encoding, "
            "such as cp1250, cp1251, shift_jis or mac_roman."
        )
    return encoding


def _reads_as_cp1252(data: bytes) -> bool:
    # The library rejects messy text of any encoding, so it sees only what looks foreign.
    suspects = [line for line in data.splitlines() if _UNLIKE_CP1252.search(line)]
    usual = sum(not line.isascii() for line in data.splitlines()) - len(suspects)
    if len(suspects) * 3 <= usual:
        return True
    sample = b"\n".join(suspects)
    mostly_ascii = len(sample.decode("ascii", "ignore")) * 2 > len(sample)
    return mostly_ascii and _likeliest(sample, ["cp1252"]) is not None


def _likeliest(data: bytes, encodings: list[str]) -> str | None:
    from charset_normalizer import from_bytes

    # Left to choose among all encodings, the library takes Windows-1252 for its neighbours.
    match = from_bytes(data, cp_isolation=encodings, threshold=0.2, enable_fallback=False).best()
    return codecs.lookup(match.encoding).name if match else None


def document_encoding(data: bytes) -> str:
    """The encoding of one document: Unicode, else what it declares, else Windows-1252."""
    if encoding := unicode_encoding(data + b"\n"):
        return encoding
    from charset_normalizer.utils import any_specified_encoding

    declared = any_specified_encoding(data)
    if not declared or declared.startswith(("utf", "ascii", "latin_1")):
        return "cp1252"  # As in browsers, which also take Latin-1 to mean Windows-1252.
    return declared
