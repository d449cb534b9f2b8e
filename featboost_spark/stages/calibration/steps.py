"""The steps from a classifier's scores to probabilities, and from a text to its familiarity."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.special import expit, softmax

from featboost_spark.core.hashing import hash_strings
from featboost_spark.core.key_table import KeyTable
from featboost_spark.core.step import Step
from featboost_spark.core.tags import saved_as
from featboost_spark.core.vectors import Matrix
from featboost_spark.stages.classifiers.steps import NEVER, Classifier
from featboost_spark.text.words import split_words
from featboost_spark.validation.metrics import wilson_interval

OPENING = "_opening"  # The first characters of a text, which is all that familiarity reads.
_OPENING_LENGTH = 1000


@saved_as("calibration")
@dataclass(frozen=True)
class Calibration(Step):
    """A softmax over how far each class's score lies behind the best.

    The slope differs for small and large gaps, and for low and high best scores. `offsets` undo
    what class weights did to the scores.
    """

    knot: float  # The gap at which the slope changes.
    levels: np.ndarray  # A low and a high best score.
    slopes: np.ndarray  # [4], for the arrays of `gap_terms`.
    offsets: np.ndarray  # [classes]

    def apply(self, scores: np.ndarray) -> np.ndarray:
        """float64[rows, classes], each row adding up to 1, from scores of that shape."""
        logits = self.offsets - np.tensordot(
            self.slopes, gap_terms(scores, self.knot, self.levels), 1
        )
        return softmax(np.where(scores > NEVER, logits, -np.inf), axis=1)


@saved_as("label-thresholds")
@dataclass(frozen=True)
class LabelThresholds(Step):
    """Predicts each of several labels whose score is above its threshold."""

    thresholds: np.ndarray  # [classes]
    at_least_one: bool = False  # A row with none gets the label nearest to its threshold.

    def apply(self, scores: np.ndarray) -> sparse.csr_matrix:
        """[rows, classes] of ones, from scores of that shape."""
        margins = scores - self.thresholds
        chosen = margins > 0
        chosen[np.arange(len(scores)), margins.argmax(axis=1)] |= self.at_least_one
        return sparse.csr_matrix(chosen, dtype=np.float32)


def above_zero(scores: np.ndarray) -> sparse.csr_matrix:
    """Several labels as a classifier predicts them by itself."""
    return LabelThresholds(np.zeros(scores.shape[1])).apply(scores)


@saved_as("label-calibration")
@dataclass(frozen=True)
class LabelCalibration(Step):
    """Each of several labels' own probability: a sigmoid of its score (Platt, 1999)."""

    slopes: np.ndarray  # [classes]
    offsets: np.ndarray  # [classes]

    def apply(self, scores: np.ndarray) -> np.ndarray:
        """float64[rows, classes], from scores of that shape."""
        return expit(self.slopes * scores + self.offsets) * (scores > NEVER)


@saved_as("calibrated-classifier")
@dataclass(frozen=True)
class CalibratedClassifier(Step):
    """Features to each row's class, its scores and its probabilities."""

    classifier: Classifier
    calibration: Calibration

    def apply(self, rows: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        predictions, scores = self.classifier.apply(rows)
        return predictions, scores, self.calibration.apply(scores)


def gap_terms(scores: np.ndarray, knot: float, levels: np.ndarray) -> np.ndarray:
    """[4, rows, classes]: the gap up to and past the knot, each split between the two levels."""
    best = scores.max(axis=1, keepdims=True)
    gaps = np.where(scores > NEVER, best - scores, 0) / knot
    high = np.interp(best, levels, [0, 1])
    near, far = np.minimum(gaps, 1), np.maximum(gaps - 1, 0)
    return np.stack([near * (1 - high), near * high, far * (1 - high), far * high])


@saved_as("opening")
@dataclass(frozen=True)
class Opening(Step):
    """The first characters of each page's text."""

    length: int = _OPENING_LENGTH

    def apply(self, pages: pa.StructArray) -> pa.StringArray:
        return pc.utf8_slice_codeunits(pages.field("text"), 0, self.length)


@saved_as("familiarity")
@dataclass(frozen=True)
class Familiarity(Step):
    """The share of held-out training texts that were less typical than this one.

    A text is typical if training showed its words, and some class scores it highly.
    """

    words: np.ndarray  # The hashes of the words in a sample of the training texts.
    weights: np.ndarray  # [2], for the share of known words and for the best score.
    typicality: np.ndarray  # Quantiles of that weighted sum among the held-out texts, ascending.

    @cached_property
    def _table(self) -> KeyTable:
        return KeyTable(self.words)

    def apply(self, openings: pa.StringArray, scores: np.ndarray) -> np.ndarray:
        """float64[rows], from 0 to 1. It is 0 for a text without any known word."""
        hashes, counts = count_words(openings)
        return self.of_shares(known_shares(counts, self._table.find(hashes) >= 0), scores)

    def of_shares(self, known: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The same, from each text's share of known words."""
        typicality = self.weights[0] * known + self.weights[1] * scores.max(axis=1)
        # The margin keeps rounding from moving a text past the many that tie with it.
        ranks = np.searchsorted(self.typicality, typicality + 1e-9) / len(self.typicality)
        return ranks * (known > 0)


def count_words(texts: pa.StringArray) -> tuple[np.ndarray, sparse.csr_matrix]:
    """The hashes of the texts' distinct words, and their counts as [texts, words]."""
    words = split_words(texts, "rich")
    distinct, numbers = words.values.dictionary, np.array(words.values.indices)
    # Numbers and signs are the same in any language, and on any subject.
    is_word = pc.match_substring_regex(distinct, r"^\pL").to_numpy(zero_copy_only=False)
    counts = is_word[numbers].astype(np.float64), numbers, np.array(words.offsets)
    return hash_strings(distinct), sparse.csr_matrix(counts, (len(texts), len(distinct)))


def known_shares(counts: sparse.csr_matrix, is_known: np.ndarray) -> np.ndarray:
    """float64[texts]: the share of each text's words that are known; 0 without any word."""
    return counts @ is_known / np.maximum(counts @ np.ones(len(is_known)), 1)


@saved_as("acceptance")
@dataclass(frozen=True)
class Acceptance:
    """How often held-out predictions were right, above each of some probabilities."""

    thresholds: np.ndarray  # Descending.
    rows: np.ndarray  # The familiar held-out rows at or above each threshold.
    right: np.ndarray  # Of those, the ones predicted rightly.

    def threshold(self, precision: float) -> float | None:
        """The lowest probability above which predictions had this precision, or None.

        The evidence must also rule out, with 95% confidence, half as many errors again.
        """
        least = precision - (1 - precision) / 2
        safe = [
            threshold
            for threshold, rows, right in zip(self.thresholds, self.rows, self.right, strict=True)
            if right >= precision * (rows + 1) and wilson_interval(right, rows, z=1.645)[0] >= least
        ]
        return float(safe[-1]) if safe else None
