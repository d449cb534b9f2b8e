"""Word and character n-grams as 64-bit keys. Only the terms that are kept get spelled out."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from featboost_spark.core.compiled import compiled
from featboost_spark.core.hashing import hash_strings, scramble, string_bytes
from featboost_spark.core.key_table import NO_KEY
from featboost_spark.stages.terms.settings import TermSettings

_WILDCARD, _FIELD_MARK = b"*:"
# Odd factors that turn a word's key into its key as a lead word, and a band into a key.
_LEAD_FACTOR, _SIZE_FACTOR = np.uint64(0xD1342543DE82EF95), np.uint64(0xAF251AF3B0F025B5)
# Where each band of sizes starts: 1, 2, 3, 4, 6, 8, 11, 16 and so on.
_BANDS = np.unique(np.round(2 ** (np.arange(64) / 2)).astype(np.int64))


class Ngrams:
    """The terms of some token lists.

    `keys` starts with the terms within each distinct token: itself, its character n-grams and its
    prefixes. Then, for each longer run, it has one key for each token position; and last, for each
    document, one for each place among the lead words and one for its size.
    """

    def __init__(self, tokens: pa.ListArray, settings: TermSettings) -> None:
        values = tokens.values
        if not isinstance(values, pa.DictionaryArray):
            values = values.cast(pa.string()).fill_null("").dictionary_encode()
        self._words = values.dictionary
        self._tokens = np.array(values.indices.to_numpy(), np.int32)
        self._offsets = np.array(tokens.offsets.to_numpy(), np.int32)
        shortest, longest = settings.ngram_range
        self._runs = range(max(shortest, 2), longest + 1)
        self._has_words = shortest == 1
        self._lead = settings.lead_words
        self._own = self._lead + settings.size_term  # Keys for each document.
        self._part_kind = "characters" if settings.char_ngram_range else "prefix"
        self._inner, self._inner_starts = _inner_terms(self._words, settings)
        inner = len(self._inner)
        self._first_own = inner + len(self._runs) * len(self._tokens)
        self.keys = np.full(self._first_own + len(tokens) * self._own, NO_KEY, np.uint64)
        self.keys[:inner] = hash_strings(self._inner)
        word_keys = hash_strings(self._words)
        for place, length in enumerate(self._runs):
            keys = self.keys[inner + place * len(self._tokens) :]
            _run_keys(self._offsets, self._tokens, word_keys, length, keys)
        own = self.keys[self._first_own :].reshape(len(tokens), self._own)
        if self._lead:
            places = self._offsets[:-1, None] + np.arange(self._lead)
            held = places < self._offsets[1:, None]
            own[:, : self._lead][held] = word_keys[self._tokens[places[held]]] * _LEAD_FACTOR
        if settings.size_term:
            own[:, -1] = self._bands().astype(np.uint64) * _SIZE_FACTOR

    def _bands(self) -> np.ndarray:
        """Each document's band, from 1. An empty one has 0, which gives NO_KEY."""
        return _BANDS.searchsorted(self._offsets[1:] - self._offsets[:-1], "right")

    def count(self, columns: np.ndarray, width: int) -> sparse.csr_matrix:
        """Each document's counts, given the column (or -1) of each key. Indices are unsorted."""
        inner_terms = int(np.diff(self._inner_starts)[self._tokens].sum())
        most = inner_terms + len(self.keys) - len(self._inner)
        most = min(most, width * len(self._offsets)) + 1
        starts = np.zeros(len(self._offsets), np.int32)
        indices, counts = np.empty(most, np.int32), np.empty(most, np.float32)
        tallies = np.zeros(width + 1, np.int32)
        shape = (self._offsets, self._tokens, self._inner_starts, len(self._runs), self._own)
        _count(*shape, columns, tallies, starts, indices, counts)
        used = starts[-1]
        return sparse.csr_matrix((counts[:used], indices[:used], starts), (len(starts) - 1, width))

    def spell(self, places: np.ndarray) -> pa.Table:
        """`name` and `kind` of the terms at these ascending places in `keys`."""
        inner = places[places < len(self._inner)]
        names = [self._inner.take(inner)]
        is_word = self._has_words & np.isin(inner, self._inner_starts)
        kinds = [pc.if_else(is_word, "word", self._part_kind)]
        runs, own = np.split(places[len(inner) :], [(places < self._first_own).sum() - len(inner)])
        run, first = np.divmod(runs - len(self._inner), max(len(self._tokens), 1))
        for place, length in enumerate(self._runs):
            at = first[run == place]
            words = [self._words.take(self._tokens[at + step]) for step in range(length)]
            names.append(pc.binary_join_element_wise(*words, " "))
            kinds.append(pa.repeat("ngram", len(at)))
        document, position = np.divmod(own - self._first_own, max(self._own, 1))
        is_lead = position < self._lead
        leads = self._words.take(self._tokens[(self._offsets[document] + position)[is_lead]])
        sizes = [f"size:{_BANDS[b - 1]}-{_BANDS[b] - 1}" for b in self._bands()[document[~is_lead]]]
        own_names = np.empty(len(own), object)
        own_names[is_lead] = pc.binary_join_element_wise("lead:", leads, "").to_pylist()
        own_names[~is_lead] = sizes
        names.append(pa.array(own_names, pa.string()))
        kinds.append(pc.if_else(is_lead, "lead", "size"))
        return pa.table({"name": pa.concat_arrays(names), "kind": pa.concat_arrays(kinds)})


def _inner_terms(
    words: pa.StringArray, settings: TermSettings
) -> tuple[pa.StringArray, np.ndarray]:
    """The terms within each word, and where each word's terms start."""
    whole = settings.ngram_range[0] == 1
    shortest, longest = settings.char_ngram_range or (1, 0)
    # A prefix is the character n-gram at the word's start, whose edge counts as a character.
    anywhere = dict.fromkeys(range(shortest, longest + 1), True)
    parts = {length + 1: False for length in settings.prefix_lengths} | anywhere
    if not parts:
        starts = np.arange(len(words) + 1, dtype=np.int32) * whole
        return words[: starts[-1]], starts
    data, bounds = string_bytes(words)
    size = int(bounds[-1] - bounds[0])
    most = len(words) * (1 + len(parts)) + (size + len(words)) * len(anywhere)
    text = np.empty(size + most * (4 * max(parts) + 2), np.uint8)
    ends, starts = np.zeros(most + 1, np.int32), np.zeros(len(words) + 1, np.int32)
    edges = np.empty(size + 3, np.int64)
    lengths = np.array(sorted(parts.items()), np.int64)
    _cut_words(data, np.array(bounds), whole, lengths, edges, text, ends, starts)
    buffers = pa.py_buffer(ends), pa.py_buffer(text)
    return pa.StringArray.from_buffers(int(starts[-1]), *buffers), starts


@compiled
def _cut_words(
    data: np.ndarray,
    bounds: np.ndarray,
    whole: bool,
    lengths: np.ndarray,
    edges: np.ndarray,
    text: np.ndarray,
    ends: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Write each word and its parts: un*, *abl*, *ing. A field's word has no parts.

    Each row of `lengths` is a length, and whether such parts may start past the word's start.
    """
    terms = written = 0
    for word in range(len(starts) - 1):
        edges[0], count, in_field = bounds[word], 1, False
        for at in range(bounds[word], bounds[word + 1]):
            in_field |= data[at] == _FIELD_MARK
            if data[at] & 0xC0 != 0x80:
                edges[count] = at
                count += 1
            if whole:
                text[written] = data[at]
                written += 1
        edges[count] = edges[count + 1] = bounds[word + 1]
        count += 1  # The characters and the word's two edges.
        if whole:
            terms += 1
            ends[terms] = written
        for part in range(len(lengths)):
            length = lengths[part, 0]
            if in_field or length >= count:
                break
            for first in range(count - length + 1 if lengths[part, 1] else 1):
                text[written] = _WILDCARD
                written += first > 0
                for at in range(edges[first], edges[first + length]):
                    text[written] = data[at]
                    written += 1
                text[written] = _WILDCARD
                written += first + length < count
                terms += 1
                ends[terms] = written
        starts[word + 1] = terms


@compiled
def _run_keys(
    offsets: np.ndarray, tokens: np.ndarray, word_keys: np.ndarray, length: int, keys: np.ndarray
) -> None:
    for document in range(len(offsets) - 1):
        for first in range(offsets[document], offsets[document + 1] - length + 1):
            key = word_keys[tokens[first]]
            for at in range(first + 1, first + length):
                key = scramble(key * np.uint64(0x9E3779B97F4A7C15) + word_keys[tokens[at]])
            keys[first] = key


@compiled
def _count(
    offsets: np.ndarray,
    tokens: np.ndarray,
    inner_starts: np.ndarray,
    runs: int,
    own: int,
    columns: np.ndarray,
    tallies: np.ndarray,
    starts: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Column -1 is the tallies' spare last place, which spares the loops a branch."""
    used, inner = 0, inner_starts[-1]
    for document in range(len(offsets) - 1):
        tallies[-1] = 1
        for at in range(offsets[document], offsets[document + 1]):
            for place in range(inner_starts[tokens[at]], inner_starts[tokens[at] + 1]):
                indices[used] = columns[place]
                used += tallies[columns[place]] == 0
                tallies[columns[place]] += 1
        for run in range(runs):
            for at in range(offsets[document], offsets[document + 1]):
                column = columns[inner + run * len(tokens) + at]
                indices[used] = column
                used += tallies[column] == 0
                tallies[column] += 1
        first_own = inner + runs * len(tokens) + document * own
        for place in range(first_own, first_own + own):
            indices[used] = columns[place]
            used += tallies[columns[place]] == 0
            tallies[columns[place]] += 1
        for at in range(starts[document], used):
            counts[at] = tallies[indices[at]]
            tallies[indices[at]] = 0
        starts[document + 1] = used
