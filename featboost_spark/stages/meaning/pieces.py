"""Cutting words into the pieces that a table has vectors for. Each distinct word is cut once."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from featboost_spark.core.compiled import compiled, inlined
from featboost_spark.core.hashing import hash_spans, hash_strings, string_bytes
from featboost_spark.core.key_table import KeyTable, find_keys
from featboost_spark.core.plain import Tokens

CONTINUATION = "##"  # Marks a piece that lies inside a word.
MOST_WORDS = 2000  # Of a text. Later ones hardly move its vector.

_MARK = ord("#")
_SHORTEST_INNER_WORD = 3  # Bytes of a whole word that may be found within another, as in a hashtag.


class PieceUses(NamedTuple):
    """For each text, the pieces of its distinct words. The arrays are a CSR matrix's."""

    starts: np.ndarray  # [texts + 1]
    pieces: np.ndarray
    weights: np.ndarray  # 1 + log(the word's count in the text).
    words: np.ndarray  # The number of each use's word among the `Tokens`.

    def matrix(self, pieces: int) -> sparse.csr_matrix:
        """float32[texts, pieces]: the summed weights."""
        shape = len(self.starts) - 1, pieces
        matrix = sparse.csr_matrix((self.weights, self.pieces, self.starts), shape, copy=True)
        matrix.sum_duplicates()
        return matrix


class PieceCutter:
    """Takes the longest piece that fits, from left to right, and skips what no piece covers."""

    def __init__(self, pieces: pa.StringArray) -> None:
        """`pieces` must be distinct, and sorted by their bytes."""
        data, bounds = string_bytes(pieces)
        self._pieces = data, np.array(bounds), KeyTable(hash_strings(pieces)).slots

    def cut(self, tokens: pa.ListArray | Tokens) -> tuple[np.ndarray, np.ndarray]:
        """Where each distinct word's pieces start, [words + 1], and the pieces' numbers."""
        return _cut(*self._pieces, *Tokens.of(tokens)[2:])

    def uses(self, tokens: pa.ListArray | Tokens) -> PieceUses:
        """The pieces in each list of words."""
        tokens = Tokens.of(tokens)
        return PieceUses(*_list_uses(tokens.offsets, tokens.numbers, *self.cut(tokens)))


@inlined
def _first_from(
    data: np.ndarray, bounds: np.ndarray, low: int, high: int, depth: int, byte: int
) -> int:
    """Among sorted pieces that share `depth` bytes, the first whose next byte is at least this."""
    while low < high:
        middle = (low + high) >> 1
        at = bounds[middle] + depth
        if at < bounds[middle + 1] and data[at] >= byte:
            high = middle
        else:
            low = middle + 1
    return low


@compiled
def _cut(
    data: np.ndarray,
    bounds: np.ndarray,
    slots: np.ndarray,
    text: np.ndarray,
    word_bounds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    starts, pieces = np.zeros(len(word_bounds), np.int32), np.empty(len(text), np.int32)
    hashes = np.zeros(len(starts) - 1, np.uint64)
    hash_spans(text, word_bounds, hashes)
    whole = find_keys(slots, hashes)  # Most words are one piece, and need no search.
    count, used = len(bounds) - 1, 0
    first_marked = _first_from(data, bounds, 0, count, 0, _MARK)
    last_marked = _first_from(data, bounds, first_marked, count, 0, _MARK + 1)
    for word in range(len(starts) - 1):
        at, end, inside = np.int64(word_bounds[word]), word_bounds[word + 1], False
        if at < end and whole[word] >= 0:
            pieces[used], at = whole[word], end
            used += 1
        while at < end:
            best, longest = -1, 0
            for marked in range(1 + inside):
                low, high = (first_marked, last_marked) if marked else (0, count)
                for length in range(1, end - at + 1):
                    byte, depth = np.int64(text[at + length - 1]), 2 * marked + length - 1
                    byte += 32 * (65 <= byte <= 90)  # The pieces are in lower case.
                    low = _first_from(data, bounds, low, high, depth, byte)
                    high = _first_from(data, bounds, low, high, depth, byte + 1)
                    if low == high:
                        break
                    allowed = marked or not inside or length >= _SHORTEST_INNER_WORD
                    if allowed and length >= longest and bounds[low + 1] - bounds[low] == depth + 1:
                        best, longest = low, length
            inside = best >= 0
            if inside:
                pieces[used] = best
                used += 1
            at += max(longest, 1)
        starts[word + 1] = used
    return starts, pieces[:used]


@compiled
def _list_uses(
    offsets: np.ndarray, tokens: np.ndarray, word_starts: np.ndarray, word_pieces: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    most = 0
    for at in range(offsets[0], offsets[-1]):
        most += word_starts[tokens[at] + 1] - word_starts[tokens[at]]
    starts, counts = np.zeros(len(offsets), np.int32), np.zeros(len(word_starts), np.int32)
    pieces, words = np.empty(most, np.int32), np.empty(most, np.int32)
    weights, used = np.empty(most, np.float32), 0
    for text in range(len(offsets) - 1):
        own = tokens[offsets[text] : min(offsets[text + 1], offsets[text] + MOST_WORDS)]
        for word in own:
            counts[word] += 1
        for word in own:
            if counts[word]:
                weight = 1.0 if counts[word] == 1 else 1 + np.log(counts[word])
                counts[word] = 0
                for at in range(word_starts[word], word_starts[word + 1]):
                    pieces[used], words[used], weights[used] = word_pieces[at], word, weight
                    used += 1
        starts[text + 1] = used
    return starts, pieces[:used], weights[:used], words[:used]
