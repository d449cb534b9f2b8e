"""Sketches of texts, by which near copies are found and checked.

A shingle is a run of three words, in lower case. A text's sketch is the lowest hashes of its
shingles: a random sample of them that is drawn alike from every text (Broder, 1997).

Shingles that many texts share are boilerplate. A text is sketched without them, so that a common
footer makes no two messages alike. Only a text with hardly any words of its own, which is a
filled-in template, is sketched by its boilerplate.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from featboost_spark.core.compiled import without_allocation
from featboost_spark.core.hashing import hash_strings, scramble
from featboost_spark.core.key_table import NO_KEY, KeyTable
from featboost_spark.text.words import split_words

KEYS = 6  # The lowest hashes, in full. Texts are compared if they share one.
SKETCH = 32  # The lowest hashes, cut to 32 bits, by which they are compared.
NO_HASH = np.iinfo(np.uint32).max  # Fills the sketch of a text with fewer shingles.

_WORDS = 3
_MOST_TEMPLATE_WORDS = 8
_LEAST_BOILERPLATE_TEXTS, _LEAST_BOILERPLATE_SHARE = 20, 0.01
_RETWEET = r"^\s*(?i:RT\s+@\w+:?\s*)+"
_EMPTY = np.iinfo(np.uint64).max


class Shingles(NamedTuple):
    """Text i has hashes[offsets[i]:offsets[i + 1]]: one for each word, of the run that it starts.

    The last two words start no run, and have NO_KEY. A shorter text is one run.
    """

    hashes: np.ndarray
    offsets: np.ndarray


def shingles_of(texts: pa.StringArray) -> Shingles:
    """The shingles of each text, without the `RT @name:` that marks a retweet."""
    if pc.any(pc.match_substring_regex(texts, _RETWEET)).as_py():
        texts = pc.replace_substring_regex(texts, _RETWEET, "", max_replacements=1)
    words = split_words(texts, "rich")
    offsets = np.array(words.offsets, np.int64)
    hashes = np.full(offsets[-1], NO_KEY, np.uint64)
    word_hashes = hash_strings(words.values.dictionary)
    _hash_runs(word_hashes, np.array(words.values.indices), offsets, hashes)
    return Shingles(hashes, offsets)


def find_boilerplate(texts: pa.StringArray) -> np.ndarray:
    """The hashes of the shingles that many of these texts share. Copies of a text count once."""
    hashes, offsets = shingles_of(texts)
    owners = np.repeat(np.arange(len(texts)), np.diff(offsets))
    whole = np.zeros(len(texts), np.uint64)
    np.add.at(whole, owners, hashes)
    table = KeyTable(hashes)
    is_first = np.zeros(len(texts), bool)
    is_first[np.unique(whole, return_index=True)[1]] = True
    counted = is_first[owners] & (table.numbers >= 0)
    holders = sparse.csr_matrix(
        (np.ones(counted.sum(), bool), (table.numbers[counted], owners[counted])),
        (len(table.firsts), len(texts)),
    ).getnnz(axis=1)
    least = max(_LEAST_BOILERPLATE_TEXTS, _LEAST_BOILERPLATE_SHARE * is_first.sum())
    return np.sort(hashes[table.firsts][holders >= least])


def sketch_texts(texts: pa.StringArray, boilerplate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keys, uint64[texts, KEYS] with NO_KEY for none; and sketches, uint32[texts, SKETCH]."""
    hashes, offsets = shingles_of(texts)
    lowest = np.full((len(texts), SKETCH), _EMPTY, np.uint64)
    _keep_lowest(hashes, KeyTable(boilerplate).find(hashes) >= 0, offsets, lowest)
    keys = np.where(lowest[:, :KEYS] == _EMPTY, np.uint64(NO_KEY), lowest[:, :KEYS])
    return keys, (lowest >> np.uint64(32)).astype(np.uint32)


@without_allocation
def are_near_copies(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two sketches share 60% of the shorter text and a quarter of the longer.

    A few shared shingles may be a stock phrase, so then they must be 60% of both.
    """
    # Up to here both sketches hold every hash of their texts.
    end = min(one[-1], other[-1], NO_HASH - 1)
    shared = 0
    for place in range(SKETCH):  # The processor compares all pairs sooner than it would merge.
        found = False
        for other_place in range(SKETCH):
            found |= one[place] == other[other_place]
        shared += found & (one[place] <= end)
    size = other_size = 0
    for place in range(SKETCH):
        size += one[place] <= end
        other_size += other[place] <= end
    small, large = min(size, other_size), max(size, other_size)
    return shared >= 0.6 * large or (shared >= 6 and shared >= 0.6 * small and shared >= large / 4)


@without_allocation
def _hash_runs(
    word_hashes: np.ndarray, words: np.ndarray, offsets: np.ndarray, hashes: np.ndarray
) -> None:
    for text in range(len(offsets) - 1):
        first, end = offsets[text], offsets[text + 1]
        for start in range(first, min(max(end - _WORDS, first) + 1, end)):
            value = np.uint64(0)
            for at in range(start, min(start + _WORDS, end)):
                value = value * np.uint64(0x9E3779B97F4A7C15) + word_hashes[words[at]]
            hashes[start] = scramble(value)


@without_allocation
def _keep_lowest(
    hashes: np.ndarray, is_common: np.ndarray, offsets: np.ndarray, lowest: np.ndarray
) -> None:
    for text in range(len(lowest)):
        first, end = offsets[text], offsets[text + 1]
        own_words, covered_to = 0, first
        for at in range(first, end):
            if is_common[at]:
                covered_to = at + _WORDS
            own_words += at >= covered_to
        is_template = own_words <= _MOST_TEMPLATE_WORDS and 3 * own_words <= end - first
        for at in range(first, end):
            value = hashes[at]
            if value >= lowest[text, SKETCH - 1] or value == NO_KEY or is_common[at] != is_template:
                continue
            place = SKETCH - 1
            while place and lowest[text, place - 1] > value:
                place -= 1
            if place == 0 or lowest[text, place - 1] != value:
                for later in range(SKETCH - 1, place, -1):
                    lowest[text, later] = lowest[text, later - 1]
                lowest[text, place] = value
