"""A Brill tagger over integer arrays: a first guess from the lexicon, then ordered rules."""

from typing import NamedTuple

import numpy as np

from featboost_spark.core.compiled import without_allocation
from featboost_spark.text.forms import KEY_COUNT, LAST_4, LOWER, Forms
from featboost_spark.text.sentences import GAP

# What a rule can ask about a token. AMBIGUITY is the lexicon's two likeliest tags for the word,
# with whether it knew the word, knew it in another case, or guessed.
TAG, WORD, AMBIGUITY, SHAPE = range(4)
PROPERTY_COUNT = 4
CONDITIONS = 3

_BLOCK = 1 << 15  # Tokens that go through all the rules together, so that they stay in cache.


class Lexicon(NamedTuple):
    """The two likeliest tags for each sorted key of `Forms`. Tag 0 is that of a gap."""

    keys: np.ndarray
    choices: np.ndarray
    fallback: np.ndarray  # The choices for a word of a shape never seen.


class Rules(NamedTuple):
    """Rule r turns tag changes[r, 0] into changes[r, 1] where all its conditions hold.

    A condition is (property, offset, other offset, value), and holds if the token at either
    offset has the value. A tag stands for itself; other values are positions in the sorted
    `symbols`, from 1. The first condition is on one token and not on its tag, so that an index
    finds the few places where the rule can apply.
    """

    changes: np.ndarray
    conditions: np.ndarray
    symbols: np.ndarray


class Guesses(NamedTuple):
    """What the lexicon says of each distinct word, before any rule."""

    properties: np.ndarray  # A row for each distinct word; no two properties share a value.
    known: np.ndarray


def _find(sorted_keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The position of each wanted key, or -1."""
    if not len(sorted_keys):
        return np.full(len(wanted), -1)
    order = np.argsort(wanted)  # Searching in order is several times as fast.
    positions = np.empty(len(wanted), np.int64)
    positions[order] = np.searchsorted(sorted_keys[:-1], wanted[order])
    return np.where(sorted_keys[positions] == wanted, positions, -1)


def guess_tags(forms: Forms, lexicon: Lexicon) -> Guesses:
    """Look each word up by the most telling of its keys that the lexicon holds."""
    count = len(forms.shapes)
    choices = np.tile(lexicon.fallback, (count, 1)).astype(np.uint64)
    sources = np.full(count, LAST_4, np.uint64)
    pending = np.arange(count)
    for column in range(KEY_COUNT):
        positions = _find(lexicon.keys, forms.keys[pending, column])
        found = positions >= 0
        choices[pending[found]] = lexicon.choices[positions[found]]
        sources[pending[found]] = min(column, LAST_4)
        pending = pending[~found]
        if not len(pending):
            break
    properties = np.empty((count, PROPERTY_COUNT), np.uint64)
    properties[:, TAG] = choices[:, 0]
    properties[:, WORD] = forms.keys[:, LOWER]
    properties[:, AMBIGUITY] = (sources + 1) << 24 | choices[:, 0] << 12 | choices[:, 1]
    properties[:, SHAPE] = forms.shapes
    return Guesses(properties, sources <= LOWER)


def tag_tokens(numbers: np.ndarray, guesses: Guesses, rules: Rules) -> np.ndarray:
    """The tag of each token in a stream with gaps (see `TokenStream`)."""
    symbols = _find(rules.symbols, guesses.properties.ravel()) + 1
    by_word = symbols.astype(np.uint16).reshape(-1, PROPERTY_COUNT)
    by_word[1:, TAG] = guesses.properties[1:, TAG]
    by_word[0, TAG] = 0  # No rule moves a gap, so none reads outside the stream.
    tokens = by_word.take(numbers, axis=0)
    starts = np.empty(len(rules.symbols) + 3, np.int64)
    places = np.empty(PROPERTY_COUNT * len(numbers), np.uint32)
    matches = np.empty(len(numbers), np.uint32)
    _apply_rules(tokens, rules.changes, rules.conditions, starts, places, matches)
    return tokens[:, TAG].copy()


@without_allocation
def _apply_rules(
    tokens: np.ndarray,
    changes: np.ndarray,
    conditions: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    matches: np.ndarray,
) -> None:
    first, end = GAP, len(tokens) - GAP
    while first < end:
        stop = min(first + _BLOCK, end)
        while stop < end and (tokens[stop, TAG] or tokens[stop + 1, TAG]):
            stop += 1
        # A counting sort: symbol s then stands at places[starts[s]:starts[s + 1]].
        for symbol in range(len(starts)):
            starts[symbol] = 0
        for at in range(first - 1, stop + 1):
            for column in range(WORD, PROPERTY_COUNT):
                starts[tokens[at, column] + 2] += 1
        for symbol in range(1, len(starts)):
            starts[symbol] += starts[symbol - 1]
        for at in range(first - 1, stop + 1):
            for column in range(WORD, PROPERTY_COUNT):
                places[starts[tokens[at, column] + 1]] = at
                starts[tokens[at, column] + 1] += 1
        for rule in range(len(changes)):
            shift, symbol, count = conditions[rule, 0, 1], conditions[rule, 0, 3], 0
            for place in range(starts[symbol], starts[symbol + 1]):
                at = places[np.uint64(place)] - shift
                matches[np.uint64(count)] = at
                count += tokens[np.uint64(at), TAG] == changes[rule, 0]
            for condition in range(1, CONDITIONS):
                column, low = conditions[rule, condition, 0], conditions[rule, condition, 1]
                high, value = conditions[rule, condition, 2], conditions[rule, condition, 3]
                kept = 0
                for match in range(count):
                    at = matches[np.uint64(match)]
                    matches[np.uint64(kept)] = at
                    kept += (tokens[np.uint64(at + low), column] == value) | (
                        tokens[np.uint64(at + high), column] == value
                    )
                count = kept
            # A rule sees none of its own changes.
            for match in range(count):
                tokens[matches[match], TAG] = changes[rule, 1]
        first = stop + GAP
