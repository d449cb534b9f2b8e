"""Noun-phrase chunking by a two-level tree of three linear SVMs, over hashed features."""

import numpy as np

from featboost_spark.core.compiled import inlined, without_allocation
from featboost_spark.text import tagger
from featboost_spark.text.forms import LAST_3, Forms
from featboost_spark.text.sentences import GAP

OUTSIDE, BEGIN, INSIDE = range(3)
# The columns of the weights. A positive score favours the first label of the pair.
PAIRS = ((BEGIN, INSIDE), (INSIDE, OUTSIDE), (OUTSIDE, BEGIN))
_BI, _IO, _OB = range(3)

_SLOT_BITS = 20
SLOT_COUNT = (1 << _SLOT_BITS) + 16  # The earlier chunk tags are added to a hashed slot.
_BLOCK = 256

# t: tag, w: word in lower case, a: ambiguity, s: shape, e: ending, each with its offset.
# c1 and c2 join a feature with the last one or two chunk tags.
_PROPERTIES = "twase"
_FEATURES = (  # noqa: SIM905
    "c2, t0 c2, t-1 t0 c2, t0 t1 c1, w0 c1, w-1 c1, w-1 t0 c1, t-1 w0 c1, t-2 t-1 t0 c1, "
    "t-1 t0 t1 c1, t0 t1 t2 c1, w0 t1 c1, t-1, t1, w0, w1, t1 t2, t-1 t1, w-1 w0, w0 w1, w0 t0, "
    "t0 w1, w1 t2, t-2 w-1, w-1 t1, t-1 w0 t1, a0 c1, a1, a0 t-1, a0 t1, a1 t0, s-1 s0 c1, "
    "e0 c1, e-1, e1"
).split(", ")
FEATURE_COUNT = len(_FEATURES)


def _parse(feature: str) -> list[tuple[int, int]]:
    """Three (property, offset) pairs; a shorter feature repeats its last."""
    parts = [(_PROPERTIES.index(p[0]), int(p[1:])) for p in feature.split() if p[0] != "c"]
    parts = parts or [(len(_PROPERTIES), 0)]
    return (parts + parts[-1:] * 2)[:3]


_PARTS = np.array([_parse(feature) for feature in _FEATURES], np.int64)
# A history is the last chunk tag plus four times the one before it.
_HISTORY_MASKS = np.array([{"c1": 3, "c2": 15}.get(f[-2:], 0) for f in _FEATURES], np.uint32)


def word_properties(forms: Forms, guesses: tagger.Guesses) -> np.ndarray:
    """A row for each distinct word, in the order of `_PROPERTIES`."""
    known = guesses.properties[:, [tagger.TAG, tagger.WORD, tagger.AMBIGUITY, tagger.SHAPE]]
    return np.column_stack([known, forms.keys[:, LAST_3]]).astype(np.uint32, order="C")


def _window(length: int) -> np.ndarray:
    """Room for the properties of some tokens and their neighbours, above a row of zeros."""
    return np.zeros((len(_PROPERTIES) + 1, length + 2 * GAP), np.uint32)


def training_slots(
    numbers: np.ndarray, tags: np.ndarray, properties: np.ndarray, chunks: np.ndarray
) -> np.ndarray:
    """A row of weight slots for each token that is not a gap, given the true chunk tags."""
    length = len(numbers) - 2 * GAP
    slots = np.empty((FEATURE_COUNT, length), np.uint32)
    _hash_features(numbers, tags, properties, GAP, length, _window(length), slots)
    history = chunks[GAP - 1 : -GAP - 1] + 4 * chunks[GAP - 2 : -GAP - 2]
    return (slots.T + (history[:, None] & _HISTORY_MASKS))[numbers[GAP:-GAP] > 0]


def chunk_tokens(
    numbers: np.ndarray, tags: np.ndarray, properties: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """OUTSIDE, BEGIN or INSIDE for each token in a stream with gaps."""
    chunks = np.zeros(len(numbers), np.uint8)
    slots = np.empty((FEATURE_COUNT, _BLOCK), np.uint32)
    _decide(numbers, tags, properties, weights.reshape(-1), _window(_BLOCK), slots, chunks)
    return chunks


@without_allocation
def _hash_features(
    numbers: np.ndarray,
    tags: np.ndarray,
    properties: np.ndarray,
    first: int,
    length: int,
    window: np.ndarray,
    slots: np.ndarray,
) -> None:
    for at in range(length + 2 * GAP):
        window[0, at] = tags[first - GAP + at]
        for row in range(1, properties.shape[1]):
            window[row, at] = properties[numbers[first - GAP + at], row]
    for feature in range(FEATURE_COUNT):
        one = window[_PARTS[feature, 0, 0], GAP + _PARTS[feature, 0, 1] :]
        two = window[_PARTS[feature, 1, 0], GAP + _PARTS[feature, 1, 1] :]
        three = window[_PARTS[feature, 2, 0], GAP + _PARTS[feature, 2, 1] :]
        hashed, salt = slots[feature], np.uint32((feature + 1) * 0x632BE5AB)
        for at in range(length):
            mixed = np.uint32(salt + one[at] * np.uint32(0x9E3779B1))
            mixed = np.uint32(mixed + two[at] * np.uint32(0x85EBCA77))
            mixed = np.uint32(mixed + three[at] * np.uint32(0x27D4EB2E))
            mixed = np.uint32((mixed ^ mixed >> np.uint32(15)) * np.uint32(0xC2B2AE3D))
            hashed[at] = mixed >> np.uint32(32 - _SLOT_BITS)


@inlined
def _score(weights: np.ndarray, svm: int, slots: np.ndarray, at: int, history: int) -> int:
    total = 0
    for feature in range(FEATURE_COUNT):
        slot = slots[feature, np.uint64(at)] + (history & _HISTORY_MASKS[feature])
        total += weights[np.uint64(len(PAIRS) * slot + svm)]
    return total


@without_allocation
def _decide(
    numbers: np.ndarray,
    tags: np.ndarray,
    properties: np.ndarray,
    weights: np.ndarray,
    window: np.ndarray,
    slots: np.ndarray,
    chunks: np.ndarray,
) -> None:
    for first in range(GAP, len(numbers) - GAP, _BLOCK):
        length = min(_BLOCK, len(numbers) - GAP - first)
        _hash_features(numbers, tags, properties, first, length, window, slots)
        for at in range(length):
            token = first + at
            if numbers[token]:
                history = chunks[token - 1] + 4 * chunks[token - 2]
                # Nothing can continue a phrase that has not begun.
                if chunks[token - 1] == OUTSIDE or _score(weights, _BI, slots, at, history) > 0:
                    outside = _score(weights, _OB, slots, at, history) > 0
                    chunks[token] = OUTSIDE if outside else BEGIN
                else:
                    inside = _score(weights, _IO, slots, at, history) > 0
                    chunks[token] = INSIDE if inside else OUTSIDE
