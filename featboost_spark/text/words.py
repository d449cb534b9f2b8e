"""Texts to lists of words, in one compiled scan."""

from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from featboost_spark.core.compiled import compiled, without_allocation
from featboost_spark.core.plain import Tokens
from featboost_spark.text import characters
from featboost_spark.text.characters import (
    CLASS_BITS,
    CLASS_MASK,
    read_character,
    read_utf8,
    write_character,
)
from featboost_spark.text.interning import (
    Interner,
    intern,
    interner_for_tokens,
    pool_end,
    spellings,
)

# What a character does.
_SEPARATES = 0
_WORD = 1  # Starts or continues a word.
_ALONE = 2  # Is a token by itself.
_PAIRED = 3  # Two in a row are a token.
_ATTACHED = 4  # Continues any token, and starts none.
_INNER = 5  # Is written as ' between two word characters, and separates elsewhere.
_IGNORED = 6


class _Style(NamedTuple):
    roles: np.ndarray
    shortest: int
    longest: int


def _style(roles: dict[int, int], shortest: int, longest: int) -> _Style:
    by_class = [roles.get(kind, _SEPARATES) for kind in range(characters.CLASS_COUNT)]
    return _Style(np.array(by_class, np.int64), shortest, longest)


_WORD_CLASSES = dict.fromkeys((characters.LETTER, characters.DIGIT, characters.UNDERSCORE), _WORD)
_STYLES = {
    "plain": _style({**_WORD_CLASSES, characters.UNSPACED: _WORD}, shortest=2, longest=2**31),
    "rich": _style(
        {
            **_WORD_CLASSES,
            characters.UNSPACED: _ALONE,
            characters.MARK: _ATTACHED,
            characters.INVISIBLE: _IGNORED,
            characters.APOSTROPHE: _INNER,
            characters.EXCLAMATION: _ALONE,
            characters.CURRENCY: _ALONE,
            characters.EMOJI: _ALONE,
            characters.FLAG_HALF: _PAIRED,
        },
        shortest=1,
        longest=64,
    ),
}


def split_words(
    texts: pa.StringArray, style: Literal["plain", "rich"] = "plain", lowercase: bool = True
) -> pa.ListArray:
    """Each text's words, as list<dictionary<int32, string>>. A null text has none.

    "plain" gives the tokens of scikit-learn's default analyser. "rich" also keeps words of one
    character, combining marks, inner apostrophes, `!`, `?`, currency signs and emoji; it splits
    scripts without spaces into characters, and keeps only the first 64 characters of a word.
    """
    return words_of(texts, style, lowercase).standard()


def words_of(texts: pa.StringArray | str, style: str, lowercase: bool) -> Tokens:
    """`split_words` in the plain form, of texts or of one."""
    return Tokens(*_split(*read_utf8(texts, lowercase), *_STYLES[style], lowercase))


@compiled
def _split(
    data: np.ndarray,
    text_offsets: np.ndarray,
    table: np.ndarray,
    roles: np.ndarray,
    shortest: int,
    longest: int,
    lowercase: bool,
) -> tuple[np.ndarray, ...]:
    interner = interner_for_tokens(len(data))
    numbers = np.empty(len(data), np.int32)
    offsets = np.zeros(len(text_offsets), np.int32)
    _scan(
        data, text_offsets, table, roles, shortest, longest, lowercase, interner, numbers, offsets
    )
    words, bounds = spellings(interner)
    return offsets, numbers[: offsets[-1]].copy(), words, bounds


@without_allocation
def _scan(
    data: np.ndarray,
    text_offsets: np.ndarray,
    table: np.ndarray,
    roles: np.ndarray,
    shortest: int,
    longest: int,
    lowercase: bool,
    interner: Interner,
    numbers: np.ndarray,
    offsets: np.ndarray,
) -> None:
    pool = interner.pool
    count = 0
    for text in range(len(text_offsets) - 1):
        at, stop = np.int64(text_offsets[text]), np.int64(text_offsets[text + 1])
        while at < stop:
            code, after = read_character(data, at)
            opening = roles[table[code] & CLASS_MASK]
            if opening == _SEPARATES or opening > _PAIRED:
                at = after
                continue
            end, length, after_apostrophe = pool_end(interner), 0, False
            # Most words are plain ASCII throughout, and need none of the rules below.
            while at < stop and length < longest and data[np.uint64(at)] < 0x80:
                entry = table[data[np.uint64(at)]]
                if roles[np.uint64(entry & CLASS_MASK)] != _WORD:
                    break
                pool[np.uint64(end)] = entry >> CLASS_BITS if lowercase else data[np.uint64(at)]
                at, end, length = at + 1, end + 1, length + 1
            while at < stop:
                code, after = read_character(data, at)
                entry = table[np.uint64(code)]
                role = roles[np.uint64(entry & CLASS_MASK)]
                if role == _WORD and opening == _WORD:
                    if after_apostrophe and length + 1 < longest:
                        pool[end] = 39
                        end, length = end + 1, length + 1
                    after_apostrophe = False
                elif role == _SEPARATES or after_apostrophe:
                    break
                elif role == _IGNORED or (role == _INNER and opening == _WORD):
                    at, after_apostrophe = after, role == _INNER
                    continue
                elif length and role != _ATTACHED:
                    completes_pair = role == _PAIRED and opening == _PAIRED and length == 1
                    if not completes_pair:
                        break
                if length < longest:
                    end = write_character(pool, end, entry >> CLASS_BITS if lowercase else code)
                at, length = after, length + 1
            if length >= shortest:
                numbers[count] = intern(interner, end)
                count += 1
        offsets[text + 1] = count
