"""Word and character n-grams as 64-bit keys. Only the terms that are kept get spelled out."""

import threading
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.compiled import compiled, inlined
from featboost_spark.core.hashing import hash_spans, scramble
from featboost_spark.core.plain import SparseRows, Tokens, strings_in
from featboost_spark.stages.terms.settings import TermSettings

_WILDCARD, _FIELD_MARK = b"*:"
# Odd factors that turn a word's key into its key as a lead word, and a band into a key.
_LEAD_FACTOR, _SIZE_FACTOR = np.uint64(0xD1342543DE82EF95), np.uint64(0xAF251AF3B0F025B5)
# Where each band of sizes starts: 1, 2, 3, 4, 6, 8, 11, 16 and so on.
_BANDS = np.unique(np.round(2 ** (np.arange(64) / 2)).astype(np.int64))
_scratch = threading.local()


class Ngrams:
    """The terms of some token lists.

    `keys` starts with the terms within each distinct token: itself, its character n-grams and its
    prefixes. Then, for each longer run, it has one key for each token position; and last, for each
    document, one for each place among the lead words and one for its size.
    """

    def __init__(self, tokens: pa.ListArray | Tokens, settings: TermSettings) -> None:
        self._tokens = Tokens.of(tokens)
        self._has_words, parts, self._runs = _term_lengths(
            settings.ngram_range, settings.char_ngram_range, tuple(settings.prefix_lengths)
        )
        self._lead = settings.lead_words
        self._own = self._lead + settings.size_term  # Keys for each document.
        self._part_kind = "characters" if settings.char_ngram_range else "prefix"
        self.keys, self._inner_starts, *self._inner = _all_keys(
            *self._tokens, self._has_words, parts, self._runs, self._lead, self._own
        )

    def count(self, columns: np.ndarray, width: int) -> SparseRows:
        """Each document's counts, given the column (or -1) of each key. Indices are unsorted."""
        # Counting leaves the tallies at 0, and new ones would cost more than one text's work.
        if not hasattr(_scratch, "tallies") or len(_scratch.tallies) < width:
            _scratch.tallies = np.zeros(width, np.int32)
        offsets, numbers, _, _ = self._tokens
        layout = offsets, numbers, self._inner_starts, len(self._runs), self._own
        counts, indices, starts = _count(*layout, columns, _scratch.tallies[:width])
        return SparseRows(counts, indices, starts, (len(offsets) - 1, width))

    def spell(self, places: np.ndarray) -> pa.Table:
        """`name` and `kind` of the terms at these ascending places in `keys`."""
        words, (offsets, numbers, _, _) = self._tokens.words, self._tokens
        inner_terms = int(self._inner_starts[-1])
        first_own = inner_terms + len(self._runs) * len(numbers)
        inner, runs, own = np.split(places, places.searchsorted([inner_terms, first_own]))
        names = [strings_in(*self._inner).take(inner)]
        is_word = self._has_words & np.isin(inner, self._inner_starts)
        kinds = [pc.if_else(is_word, "word", self._part_kind)]
        run, first = np.divmod(runs - inner_terms, max(len(numbers), 1))
        for place, length in enumerate(self._runs):
            at = first[run == place]
            spelled = [words.take(numbers[at + step]) for step in range(length)]
            names.append(pc.binary_join_element_wise(*spelled, " "))
            kinds.append(pa.repeat("ngram", len(at)))
        document, position = np.divmod(own - first_own, max(self._own, 1))
        is_lead = position < self._lead
        leads = words.take(numbers[(offsets[document] + position)[is_lead]])
        bands = _BANDS.searchsorted(np.diff(offsets)[document[~is_lead]], "right")
        sizes = [f"size:{_BANDS[band - 1]}-{_BANDS[band] - 1}" for band in bands]
        own_names = np.empty(len(own), object)
        own_names[is_lead] = pc.binary_join_element_wise("lead:", leads, "").to_pylist()
        own_names[~is_lead] = sizes
        names.append(pa.array(own_names, pa.string()))
        kinds.append(pc.if_else(is_lead, "lead", "size"))
        return pa.table({"name": pa.concat_arrays(names), "kind": pa.concat_arrays(kinds)})


@cache
def _term_lengths(
    runs: tuple[int, int], characters: tuple[int, int] | None, prefixes: tuple[int, ...]
) -> tuple[bool, np.ndarray, np.ndarray]:
    """Whether words are terms; the `lengths` of `_cut_words`; and those of the longer runs."""
    shortest, longest = characters or (1, 0)
    # A prefix is the character n-gram at the word's start, whose edge counts as a character.
    anywhere = dict.fromkeys(range(shortest, longest + 1), True)
    parts = {length + 1: False for length in prefixes} | anywhere
    lengths = np.array(sorted(parts.items()), np.int64).reshape(len(parts), 2)
    return runs[0] == 1, lengths, np.arange(max(runs[0], 2), runs[1] + 1)


@compiled
def _all_keys(
    offsets: np.ndarray,
    tokens: np.ndarray,
    data: np.ndarray,
    bounds: np.ndarray,
    whole: bool,
    parts: np.ndarray,
    runs: np.ndarray,
    lead: int,
    own: int,
) -> tuple[np.ndarray, ...]:
    """The keys; where each word's inner terms start; and those terms' bytes and bounds."""
    words, size = len(bounds) - 1, bounds[-1] - bounds[0]
    most = words * (1 + len(parts)) + (size + words) * parts[:, 1].sum()
    text = np.empty(size + most * (4 * parts[-1, 0] + 2 if len(parts) else 0) + 1, np.uint8)
    ends, starts = np.zeros(most + 1, np.int32), np.zeros(words + 1, np.int32)
    _cut_words(data, bounds, whole, parts, np.empty(size + 3, np.int64), text, ends, starts)
    inner, documents = starts[-1], len(offsets) - 1
    first_own = inner + len(runs) * len(tokens)
    keys, word_keys = np.zeros(first_own + documents * own, np.uint64), np.zeros(words, np.uint64)
    hash_spans(text, ends, keys[:inner])
    hash_spans(data, bounds, word_keys)
    for place in range(len(runs)):
        _run_keys(offsets, tokens, word_keys, runs[place], keys[inner + place * len(tokens) :])
    for document in range(documents):
        first, length = first_own + document * own, offsets[document + 1] - offsets[document]
        for place in range(min(lead, length)):
            keys[first + place] = word_keys[tokens[offsets[document] + place]] * _LEAD_FACTOR
        if own > lead:  # An empty document's band is 0, which gives NO_KEY.
            keys[first + lead] = np.uint64(np.searchsorted(_BANDS, length, "right")) * _SIZE_FACTOR
    return keys, starts, text, ends[: inner + 1]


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


@inlined
def _known(columns: np.ndarray, first: int, end: int, met: np.ndarray, used: Any) -> Any:
    """Append those of columns[first:end] that are not -1 to `met`. Returns its new length."""
    for at in range(np.uint64(first), np.uint64(end)):
        met[used] = columns[at]
        used += np.uint64(columns[at] >= 0)
    return used


@compiled
def _count(
    offsets: np.ndarray,
    tokens: np.ndarray,
    inner_starts: np.ndarray,
    runs: int,
    own: int,
    columns: np.ndarray,
    tallies: np.ndarray,
) -> tuple[np.ndarray, ...]:
    used, inner = np.uint64(0), inner_starts[-1]
    most = longest = 0
    for document in range(len(offsets) - 1):
        terms = runs * (offsets[document + 1] - offsets[document]) + own
        for token in tokens[offsets[document] : offsets[document + 1]]:
            terms += inner_starts[token + 1] - inner_starts[token]
        most, longest = most + min(terms, len(tallies)), max(longest, terms)
    met = np.empty(longest + 1, np.uint32)
    starts = np.zeros(len(offsets), np.int32)
    indices, counts = np.empty(most + 1, np.int32), np.empty(most + 1, np.float32)
    for document in range(len(offsets) - 1):
        # First every known term, so that no step waits for a tally to arrive from memory.
        end = np.uint64(0)
        for token in tokens[offsets[document] : offsets[document + 1]]:
            end = _known(columns, inner_starts[token], inner_starts[token + 1], met, end)
        for run in range(runs):
            first = inner + run * len(tokens)
            end = _known(
                columns, first + offsets[document], first + offsets[document + 1], met, end
            )
        first = inner + runs * len(tokens) + document * own
        end = _known(columns, first, first + own, met, end)
        for at in range(end):
            tallies[met[at]] += 1
        for at in range(end):
            indices[used], counts[used] = met[at], tallies[met[at]]
            used += np.uint64(tallies[met[at]] != 0)
            tallies[met[at]] = 0
        starts[document + 1] = used
    return counts[:used], indices[:used], starts
