"""What the tagger and the chunker know of a word's spelling, worked out once per distinct word."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from featboost_spark.core.compiled import inlined, without_allocation
from featboost_spark.text import characters
from featboost_spark.text.characters import CLASS_BITS, CLASS_MASK, read_character, read_utf8

# The bits of a shape.
SMALL_LETTER = 1
FIRST_CAPITAL = 2
LATER_CAPITAL = 4
DIGIT = 8
HYPHEN = 16
OTHER_SIGN = 32
NOT_LATIN = 64
UNSPACED = 128
ANY_LETTER = SMALL_LETTER | FIRST_CAPITAL | LATER_CAPITAL

# The columns of `keys`, from the most telling to the least: the word, its lower case, and its
# shape with its last 4, 3, 2, 1 and 0 characters.
EXACT, LOWER, LAST_4, LAST_3, LAST_2, LAST_1, SHAPE = range(7)
KEY_COUNT = SHAPE + 1

_DOUBLE_QUOTES = tuple(map(ord, "“”„«»"))


class Forms(NamedTuple):
    """For each distinct word: its hashes, the bits of its shape, and its length."""

    keys: np.ndarray  # 64-bit hashes, a row for each word.
    shapes: np.ndarray
    lengths: np.ndarray


def word_forms(words: pa.StringArray) -> Forms:
    """The forms of distinct words."""
    count = len(words)
    keys = np.empty((count, KEY_COUNT), np.uint64)
    forms = Forms(keys, np.empty(count, np.uint8), np.empty(count, np.int32))
    _describe(*read_utf8(words), *forms)
    return forms


@inlined
def _mix(state: np.uint64, value: int) -> np.uint64:
    mixed = (state + np.uint64(value + 1)) * np.uint64(0xD6E8FEB86659FD93)
    return mixed ^ mixed >> np.uint64(32)


@without_allocation
def _describe(
    data: np.ndarray,
    offsets: np.ndarray,
    table: np.ndarray,
    keys: np.ndarray,
    shapes: np.ndarray,
    lengths: np.ndarray,
) -> None:
    for word in range(len(shapes)):
        exact, lower = np.uint64(EXACT), np.uint64(LOWER << 32)
        at, shape, length, ending = np.int64(offsets[word]), 0, 0, 0
        while at < offsets[word + 1]:
            code, at = read_character(data, at)
            kind, small = table[code] & CLASS_MASK, table[code] >> CLASS_BITS
            if kind == characters.LETTER or kind == characters.UNSPACED:
                capital = LATER_CAPITAL if length else FIRST_CAPITAL
                shape |= SMALL_LETTER if small == code else capital
                shape |= NOT_LATIN if code >= 0x370 and not 0x1E00 <= code < 0x1F00 else 0
                shape |= UNSPACED if kind == characters.UNSPACED else 0
            elif kind == characters.DIGIT:
                shape |= DIGIT
                code = small = ord("0")
            elif kind == characters.APOSTROPHE:
                code = small = ord("'")
            elif code in _DOUBLE_QUOTES:
                code = small = ord('"')
            elif kind != characters.MARK:
                shape |= HYPHEN if code == ord("-") else OTHER_SIGN
            exact, lower = _mix(exact, code), _mix(lower, small)
            ending, length = ending << 15 | small & 0x7FFF, length + 1
        keys[word, EXACT], keys[word, LOWER] = exact, lower
        for column in range(LAST_4, KEY_COUNT):
            kept = ending & (1 << 15 * (SHAPE - column)) - 1
            keys[word, column] = _mix(_mix(np.uint64(column << 32), shape), kept)
        shapes[word], lengths[word] = shape, length
