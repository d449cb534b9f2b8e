"""Sentence splitting and Treebank-like tokenising, in one compiled scan."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from featboost_spark.core.compiled import inlined, without_allocation
from featboost_spark.core.plain import strings_in
from featboost_spark.text.characters import (
    APOSTROPHE,
    CLASS_BITS,
    CLASS_MASK,
    DIGIT,
    EXCLAMATION,
    INVISIBLE,
    LETTER,
    MARK,
    SPACE,
    UNSPACED,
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

GAP = 2
LONGEST_TOKEN = 64


class TokenStream(NamedTuple):
    """One stream of indices into `words`, whose first entry is the empty string.

    GAP empty tokens open the stream and follow each sentence, so a window around a token needs no
    bounds check and never sees another sentence. Text i is numbers[offsets[i]:offsets[i + 1]].
    """

    words: pa.StringArray
    numbers: np.ndarray
    offsets: np.ndarray


def _packed(words: str) -> np.ndarray:
    """Short ASCII words as integers, which compiled code can compare at once."""
    return np.array([int.from_bytes(word.encode()) for word in words.split()], np.int64)


def _codes(text: str) -> tuple[int, ...]:
    return tuple(map(ord, text))


_ABBREVIATIONS = _packed(
    "mr mrs ms dr prof sr jr st mt gen gov sen rep rev lt col sgt capt inc corp co ltd bros dept "
    "univ ave blvd vs cf al eq fig vol pp approx jan feb aug sept oct nov dec calif ph.d"
)
_CLITICS = _packed("'s 'd 'm 're 've 'll")
_NOT = _packed("n't")[0]
_DOT, _COLON, _SLASH, _QUOTE, _DOUBLE_QUOTE, _LF, _CR = _codes(".:/'\"\n\r")
_JOIN_WORDS = _codes("-&@.")
_JOIN_DIGITS = _codes(",:/")
_FULL_STOPS = _codes(".…。．｡।॥۔։።။។")
_CLOSERS = _codes("\"')]}”’»」』）")
_LINE_BREAKS = _codes("\n\r\x85\u2028")
_PARAGRAPH_BREAKS = _codes("\f\u2029")


def split_sentences(texts: pa.StringArray) -> TokenStream:
    """The texts' tokens as one stream, with gaps between sentences."""
    data, text_offsets, table = read_utf8(texts)
    interner = interner_for_tokens(len(data))
    numbers = np.zeros((1 + GAP) * len(data) + GAP, np.int32)
    offsets = np.full(len(text_offsets), GAP, np.int64)
    _scan(data, text_offsets, table, interner, numbers, offsets)
    return TokenStream(strings_in(*spellings(interner)), numbers[: offsets[-1]], offsets)


@without_allocation
def _word_end(data: np.ndarray, table: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    """Where the word at `start` ends, and where its clitic, such as n't, starts."""
    at = end = apostrophe = before_apostrophe = start
    previous = previous_code = length = dots = packed = 0
    while at < stop:
        code, after = read_character(data, at)
        kind = table[np.uint64(code)] & CLASS_MASK
        if kind >= UNSPACED and kind != MARK and kind != INVISIBLE:
            if kind in (SPACE, UNSPACED) or after == stop:
                break
            following, _ = read_character(data, after)
            next_kind = table[following] & CLASS_MASK
            if code == _COLON and following == _SLASH and data[min(after + 1, stop - 1)] == _SLASH:
                while at < stop and 32 < data[at] < 127 and data[at] != _DOUBLE_QUOTE:
                    at += 1
                    if table[data[at - 1]] & CLASS_MASK < UNSPACED:
                        end = at
                return end, end
            if next_kind >= UNSPACED:
                break
            if kind == APOSTROPHE:
                code, apostrophe, before_apostrophe = _QUOTE, at, length
            elif code == _DOT:
                # "good.But" lacks a space; "Ph.D" and "example.org" do not.
                next_is_capital = table[following] >> CLASS_BITS != following
                if next_is_capital and length > 2 and packed & 0xFF == previous_code >= 97:
                    break
                dots += 1
            elif code not in _JOIN_WORDS:
                between_digits = previous == DIGIT and next_kind == DIGIT
                if not (between_digits and code in _JOIN_DIGITS):
                    break
        packed = packed << 8 | min(table[np.uint64(code)] >> CLASS_BITS, 0xFF)
        at = end = after
        previous, previous_code, length = kind, code, length + 1
    if apostrophe > start and length - before_apostrophe <= 3:
        if packed & 0xFFFFFF == _NOT and length > 3:
            return end, apostrophe - 1
        for clitic in _CLITICS:
            if clitic == packed & (1 << 8 * (length - before_apostrophe)) - 1:
                return end, apostrophe
    if end < stop and data[end] == _DOT and previous == LETTER:
        is_capital = table[previous_code] >> CLASS_BITS != previous_code
        abbreviated = length == 2 * dots + 1 and (dots > 0 or (is_capital and packed != ord("i")))
        for abbreviation in _ABBREVIATIONS:
            abbreviated |= abbreviation == packed
        end += abbreviated
    return end, end


@inlined
def _intern_span(
    interner: Interner, data: np.ndarray, table: np.ndarray, start: int, stop: int
) -> int:
    pool, end, length = interner.pool, pool_end(interner), 0
    while start < stop and length < LONGEST_TOKEN:
        code, start = read_character(data, start)
        kind = table[np.uint64(code)] & CLASS_MASK
        if kind != INVISIBLE:
            end = write_character(pool, end, _QUOTE if kind == APOSTROPHE else code)
            length += 1
    return intern(interner, end)


@without_allocation
def _scan(
    data: np.ndarray,
    text_offsets: np.ndarray,
    table: np.ndarray,
    interner: Interner,
    numbers: np.ndarray,
    offsets: np.ndarray,
) -> None:
    intern(interner, 0)
    count = GAP
    for text in range(len(text_offsets) - 1):
        at, stop = np.int64(text_offsets[text]), np.int64(text_offsets[text + 1])
        line_breaks, token_end, word_end, finished = 0, at, at, False
        while at < stop:
            code, end = read_character(data, at)
            kind = table[np.uint64(code)] & CLASS_MASK
            if at < word_end:  # The clitic that the last word left.
                end = word_end
            elif kind < UNSPACED:
                word_end, end = _word_end(data, table, at, stop)
            elif kind in (SPACE, INVISIBLE, MARK):
                if code in _LINE_BREAKS:
                    line_breaks += not (code == _CR and end < stop and data[end] == _LF)
                elif code in _PARAGRAPH_BREAKS:
                    line_breaks += 2
                at = end
                continue
            else:
                while end < stop:
                    following, after = read_character(data, end)
                    repeats = following == code and kind != UNSPACED
                    if not repeats and table[following] & CLASS_MASK != MARK:
                        break
                    end = after
            is_stop = kind == EXCLAMATION or (kind > EXCLAMATION and code in _FULL_STOPS)
            trails = finished and at == token_end and (is_stop or code in _CLOSERS)
            if (line_breaks > 1 or (finished and not trails)) and numbers[count - 1]:
                count += GAP
            numbers[count] = _intern_span(interner, data, table, at, end)
            count += 1
            at, token_end, line_breaks, finished = end, end, 0, is_stop or trails
        if numbers[count - 1]:
            count += GAP
        offsets[text + 1] = count
