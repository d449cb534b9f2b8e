"""Which encoding a file's bytes are in."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from featboost_spark.errors import FeatBoostError
from featboost_spark.io.streams import SAMPLE_BYTES, Stream

WESTERN = "cp1252"
_RIVALS = (
    *(f"cp125{digit}" for digit in range(9)),
    *("cp874", "cp932", "cp949", "gb18030", "big5", "euc_jp", "koi8_r", "mac_roman", "cp850"),
)
# The library's confidence is about 0.2 in a language that it knows, and 0.02 in a stray accent.
_CLEAR_LEAD = 0.03
_LOOKAHEAD_BYTES = 64 << 20
_DECLARED = re.compile(rb"""(?:charset|encoding)\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


@dataclass(frozen=True)
class Encodings:
    """What the user says of the input's encoding, under Python's own names."""

    given: str | None = None
    """Holds for every file."""
    fallback: str | None = None
    """Holds for files that are not Unicode."""

    @staticmethod
    def checked(given: str | None, fallback: str | None = None) -> "Encodings":
        """From names in any spelling. A fallback that is itself Unicode says nothing."""
        fallback = fallback and _codec(fallback)
        return Encodings(given and _codec(given), None if is_unicode(fallback) else fallback)

    def of_table(self, stream: Stream, name: str) -> str:
        """A table's encoding, judged from the first stretch of it that is not plain ASCII."""
        if self.given:
            return self.given
        data = stream.read(SAMPLE_BYTES)
        while data.isascii() and b"\0" not in data[:200] and stream.tell() < _LOOKAHEAD_BYTES:
            if not (data := stream.read(SAMPLE_BYTES)):
                break
        # The line end lets a last byte count that could have begun a UTF-8 character.
        data += stream.read(SAMPLE_BYTES) or b"\n"
        return unicode_encoding(data) or self.fallback or _western(data, name)

    def of_folder(self, samples: Sequence[bytes], name: str) -> str:
        """The usual encoding of a folder's documents, given the first bytes of some."""
        legacy = [data for data in samples if not (unicode_encoding(data) or _declared(data))]
        if self.given or len(legacy) * 2 <= len(samples):
            return self.given or "utf-8"
        return self.fallback or _western(b"\n".join(legacy), name)

    def decode_document(self, data: bytes) -> str:
        """One document's text. Only under a given encoding is a stray byte a `UnicodeError`."""
        if self.given:
            return data.decode(self.given).removeprefix("\ufeff")
        encoding = unicode_encoding(data + b"\n") or _declared(data) or self.fallback or WESTERN
        return data.decode(encoding, "replace").removeprefix("\ufeff")


def is_unicode(encoding: str | None) -> bool:
    """Whether Python's name of an encoding is that of UTF-8, UTF-16 or UTF-32."""
    return (encoding or "").startswith("utf")


def unicode_encoding(data: bytes) -> str | None:
    """The form of Unicode that these bytes are in, or None when they are in a legacy encoding."""
    for mark, encoding in _WIDE_MARKS.items():
        if data.startswith(mark):
            return encoding
    if data.count(0, 0, 200) * 8 > len(data[:200]):
        import chardet

        if is_unicode(wide := (chardet.detect(data[:4000])["encoding"] or "").lower()):
            return _codec(wide)
    # A few damaged bytes must not turn a UTF-8 file into another encoding. The last may be cut.
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(data)
    damaged = text.count("\ufffd") - data.count("\ufffd".encode())
    if data.startswith(codecs.BOM_UTF8) or not damaged:
        return "utf-8"
    return "utf-8" if len(text) - len(text.encode("ascii", "ignore")) > 2 * damaged else None


def _codec(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError):
        raise FeatBoostError(
            f"The encoding {name!r} is not known. Give --encoding a name such as utf-8 or cp1251."
        ) from None
    return codecs.lookup(name).name.removesuffix("-sig")


def _western(data: bytes, name: str) -> str:
    """Windows-1252, unless the library finds another encoding clearly likelier."""
    import chardet

    lines = [line for line in data.splitlines() if not line.isascii()]
    # One byte that Windows-1252 lacks would rule it out. A few such lines are only unreadable.
    whole = [line for line in lines if "\ufffd" not in line.decode(WESTERN, "replace")]
    sample = b"\n".join(whole if len(whole) * 4 >= len(lines) * 3 else lines)
    found = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_RIVALS)
    scores = {_codec(one["encoding"]): one["confidence"] for one in found if one["encoding"]}
    best = max(scores, key=scores.__getitem__, default=None)
    if best and WESTERN in scores and scores[best] - scores[WESTERN] < _CLEAR_LEAD:
        return WESTERN
    raise FeatBoostError(
        f"{name} is not in UTF-8, UTF-16 or Windows-1252{f'; it looks like {best}' if best else ''}"
        f". Name its encoding, as in --encoding {best or 'cp1251'}, or save it as UTF-8."
    )


def _declared(data: bytes) -> str | None:
    """The legacy encoding that a page or a message names near its start."""
    with suppress(FeatBoostError):
        if (found := _DECLARED.search(data, 0, 8192)) and not is_unicode(
            encoding := _codec(found[1].decode())
        ):
            # Browsers, too, take Latin-1 to mean Windows-1252.
            return WESTERN if encoding in ("ascii", "iso8859-1") else encoding
    return None
