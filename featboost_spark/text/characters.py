"""Unicode classes and UTF-8 access, for the compiled tokenisers.

One table holds each code point's class and lower case. Describing all of Unicode takes a second,
so an entry is written only when a text first holds its character.
"""

import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.compiled import inlined

# Class 0 stands for a code point that has not been described yet.
LETTER = 1
DIGIT = 2
UNDERSCORE = 3
UNSPACED = 4  # A letter of a script that puts no spaces between words.
MARK = 5
INVISIBLE = 6  # Soft hyphens, joiners, variation selectors and skin tones.
APOSTROPHE = 7
EXCLAMATION = 8  # Question marks too.
CURRENCY = 9
EMOJI = 10
FLAG_HALF = 11
PUNCTUATION = 12
SPACE = 13
CLASS_COUNT = 14

CLASS_BITS = 8
CLASS_MASK = (1 << CLASS_BITS) - 1

_UNSPACED_RANGES = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x30FF),  # Iteration marks, kana
    (0x31F0, 0x31FF),  # Kana
    (0x3400, 0x9FFF),  # Han
    (0xA9E0, 0xA9FF),  # Myanmar
    (0xAA60, 0xAA7F),  # Myanmar
    (0xF900, 0xFAFF),  # Han
    (0xFF66, 0xFF9F),  # Half-width kana
    (0x1AFF0, 0x1B16F),  # Kana
    (0x20000, 0x3FFFF),  # Han
)
_EMOJI_RANGES = ((0x231A, 0x23FF), (0x2600, 0x27BF), (0x2B05, 0x2B55), (0x1F000, 0x1FAFF))
_MODIFIER_RANGES = ((0xFE00, 0xFE0F), (0x1F3FB, 0x1F3FF), (0xE0100, 0xE01EF))
_FLAG_RANGES = ((0x1F1E6, 0x1F1FF),)
_NAMED_CLASSES = {
    "_": UNDERSCORE,
    "\u200b": SPACE,
    **dict.fromkeys("'’", APOSTROPHE),
    **dict.fromkeys("!?！？؟", EXCLAMATION),
}


class Utf8(NamedTuple):
    """Text i is data[offsets[i]:offsets[i + 1]]. `table` describes every character in them."""

    data: np.ndarray
    offsets: np.ndarray
    table: np.ndarray


def _within(character: str, ranges: tuple[tuple[int, int], ...]) -> bool:
    return any(low <= ord(character) <= high for low, high in ranges)


def _classify(character: str) -> int:
    if character in _NAMED_CLASSES:
        return _NAMED_CLASSES[character]
    if character.isalnum():
        if not character.isalpha():
            return DIGIT
        return UNSPACED if _within(character, _UNSPACED_RANGES) else LETTER
    category = unicodedata.category(character)
    if category == "Cf" or _within(character, _MODIFIER_RANGES):
        return INVISIBLE
    if _within(character, _FLAG_RANGES):
        return FLAG_HALF
    # Emoji newer than Python's Unicode data are unassigned (Cn) there.
    if category in ("So", "Cn") and _within(character, _EMOJI_RANGES):
        return EMOJI
    if category == "Sc":
        return CURRENCY
    return {"M": MARK, "P": PUNCTUATION, "S": PUNCTUATION}.get(category[0], SPACE)


def _describe(codes: list[int]) -> None:
    _TABLE[codes] = [ord(c.lower()[0]) << CLASS_BITS | _classify(c) for c in map(chr, codes)]


_TABLE = np.zeros(0x110000, np.int32)
_describe(list(range(128)))


def string_buffers(texts: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of the texts and their offsets from zero. A null is an empty text."""
    if texts.type != pa.string():
        texts = texts.cast(pa.string())
    if texts.null_count:
        texts = texts.fill_null("")
    _, offset_buffer, data_buffer = texts.buffers()
    if len(texts):
        offsets = np.frombuffer(offset_buffer, np.int32, len(texts) + 1, 4 * texts.offset)
    else:
        offsets = np.zeros(1, np.int32)
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    # Numba would compile once for writable buffers and again for read-only ones.
    data.setflags(write=False)
    return data, offsets - offsets[0]


def read_utf8(texts: pa.StringArray | str, lowercase: bool = False) -> Utf8:
    """Prepare texts, or one, for a scan. With `lowercase`, the table's equals `str.lower`."""
    if isinstance(texts, str):
        data = np.frombuffer(texts.encode(), np.uint8)
        offsets, beyond_ascii = np.array([0, len(data)], np.int32), "" if texts.isascii() else texts
    else:
        data, offsets = string_buffers(texts)
        beyond_ascii = data[data >= 128].tobytes().decode()
    if beyond_ascii:
        # No table can lower these two: one depends on its neighbours, the other becomes two.
        if lowercase and ("Σ" in beyond_ascii or "İ" in beyond_ascii):
            return read_utf8(texts.lower() if isinstance(texts, str) else _lowered(texts), True)
        codes = np.frombuffer(beyond_ascii.encode("utf-32-le"), np.int32)
        unseen = codes[_TABLE[codes] == 0]
        if len(unseen):
            _describe(np.unique(unseen).tolist())
    return Utf8(data, offsets, _TABLE)


def _lowered(texts: pa.StringArray) -> pa.StringArray:
    """The texts, with `str.lower` applied to those that hold one of its two special cases."""
    special = pc.or_(*(pc.match_substring(texts, letter) for letter in "Σİ")).fill_null(False)
    lowered = [text.lower() for text in texts.filter(special).to_pylist()]
    return pc.replace_with_mask(texts, special, pa.array(lowered, texts.type))


@inlined
def read_character(data: np.ndarray, at: int) -> tuple[int, int]:
    """The code point that starts at a byte, and where the next one starts."""
    code: Any = np.int64(data[np.uint64(at)])
    after = at + 1
    if code >= 0x80:
        tail = 1 + (code >= 0xE0) + (code >= 0xF0)
        code &= 0x3F >> tail
        after += tail
        for position in range(at + 1, after):
            code = code << 6 | data[np.uint64(position)] & 0x3F
    return code, after


@inlined
def write_character(data: np.ndarray, at: int, code: int) -> int:
    """Write a code point as UTF-8, and return where it ends."""
    tail = 0
    if code >= 0x80:
        tail = 1 + (code >= 0x800) + (code >= 0x10000)
        for position in range(at + tail, at, -1):
            data[np.uint64(position)] = 0x80 | code & 0x3F
            code >>= 6
        code |= 0xFF80 >> tail & 0xFF
    data[np.uint64(at)] = code
    return at + tail + 1
