"""Fitted classifiers: linear ones, which most methods give, and boosted stumps."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from featboost_spark.core.compiled import inlined, vectorised
from featboost_spark.core.plain import SparseAndDense, SparseRows
from featboost_spark.core.step import Step
from featboost_spark.core.tags import saved_as
from featboost_spark.core.vectors import Matrix, dense_row
from featboost_spark.errors import FeatBoostError

NEVER = -1e30  # The score of a class without training rows. Finite, as MLlib's vectors must be.
_ROWS_IN_CACHE = 256


class Classifier(Step):
    """Features [rows, width] to each row's class index and its scores [rows, classes]."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of features that it was trained on."""

    @abstractmethod
    def scores(self, rows: Matrix) -> np.ndarray:
        """float64[rows, classes]."""

    @abstractmethod
    def contributions(self, row: Matrix, class_index: int) -> np.ndarray:
        """What each feature of one row adds to the class's score, over an empty row's."""

    def apply(self, rows: Matrix, **unused: Any) -> tuple[np.ndarray, np.ndarray]:  # type: ignore[override]
        """Each row's class, the lowest among equals, and its score for every class."""
        if rows.shape[1] != self.width:
            raise FeatBoostError(
                f"The classifier was trained on {self.width:,} features, not {rows.shape[1]:,}."
            )
        scores = self.scores(rows)
        return scores.argmax(axis=1).astype(np.int32), scores


@saved_as("linear-classifier")
@dataclass
class LinearClassifier(Classifier):
    """Scores are `rows @ weights + intercepts`."""

    weights: np.ndarray  # float32[features, classes]
    intercepts: np.ndarray

    @staticmethod
    def of(solution: np.ndarray, present: np.ndarray) -> "LinearClassifier":
        """From [features + 1, classes present], whose last row holds the intercepts."""
        intercepts = np.full(len(present), NEVER)
        intercepts[present] = solution[-1]
        if present.all():
            return LinearClassifier(np.ascontiguousarray(solution[:-1], np.float32), intercepts)
        weights = np.zeros((len(solution) - 1, len(present)), np.float32)
        weights[:, present] = solution[:-1]
        return LinearClassifier(weights, intercepts)

    @property
    def width(self) -> int:
        return len(self.weights)

    def scores(self, rows: Matrix | SparseRows | SparseAndDense) -> np.ndarray:
        if isinstance(rows, np.ndarray):
            return rows.astype(np.float64, copy=False) @ self.weights + self.intercepts
        scores = np.empty((rows.shape[0], len(self.intercepts)))
        rows, dense = rows if isinstance(rows, SparseAndDense) else (rows, scores[:, :0])
        values, columns, starts, _ = SparseRows.of(rows, np.float64)
        last_weights = self._last_weights(dense.shape[1])
        # The last column's ones take the intercepts through the same product.
        factors = np.ones((min(len(scores), _ROWS_IN_CACHE), len(last_weights)))
        for first in range(0, len(scores), _ROWS_IN_CACHE):
            own = scores[first : first + _ROWS_IN_CACHE]
            factors[: len(own), :-1] = dense[first : first + _ROWS_IN_CACHE]
            np.dot(factors[: len(own)], last_weights, out=own)
            _add_products(starts[first:], columns, values, self.weights, own)
        return scores

    def _last_weights(self, count: int) -> np.ndarray:
        """float64[count + 1, classes]: those of the last features, and the intercepts."""
        kept = self.__dict__.setdefault("last_weights", {})
        if count not in kept:
            kept[count] = np.vstack([self.weights[self.width - count :], self.intercepts])
        return kept[count]

    def apply_plain(self, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        return self.apply(rows)  # `scores` takes the plain forms too.

    def contributions(self, row: Matrix, class_index: int) -> np.ndarray:
        return dense_row(row) * self.weights[:, class_index]


@vectorised
def _add_products(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
) -> None:
    """SciPy would either sum in float32 or copy all the weights at every call."""
    for row in range(len(scores)):
        rest = starts[row + 1] - (starts[row + 1] - starts[row]) % 4
        for at in range(
            starts[row], rest, 4
        ):  # Four at a time spares three passes over the scores.
            held, factors = _four(columns[at:]), _four(values[at:])
            for label in range(scores.shape[1]):
                total = scores[row, label]
                for step in range(4):
                    total += factors[step] * weights[np.uint32(held[step]), label]
                scores[row, label] = total
        for at in range(rest, starts[row + 1]):
            column, value = np.uint32(columns[at]), values[at]
            for label in range(scores.shape[1]):
                scores[row, label] += value * weights[column, label]


@inlined
def _four(array: np.ndarray) -> tuple[Any, ...]:
    """The first values as a tuple, which the compiler keeps in registers."""
    return array[0], array[1], array[2], array[3]


@saved_as("stump-classifier")
@dataclass
class StumpClassifier(Classifier):
    """A stump adds its votes where sign * feature > threshold, so never where the feature is 0."""

    feature_count: int
    features: np.ndarray
    signs: np.ndarray
    thresholds: np.ndarray
    votes: np.ndarray  # [stumps, classes]
    intercepts: np.ndarray

    @staticmethod
    def empty(width: int, classes: int) -> "StumpClassifier":
        """A classifier without stumps, whose scores are all 0."""
        none = np.zeros(0, np.int32), np.zeros(0, np.int8), np.zeros(0), np.zeros((0, classes))
        return StumpClassifier(width, *none, np.zeros(classes))

    @property
    def width(self) -> int:
        return self.feature_count

    def scores(self, rows: Matrix) -> np.ndarray:
        return self.fired(rows) @ self.votes + self.intercepts

    def contributions(self, row: Matrix, class_index: int) -> np.ndarray:
        fired = self.fired(dense_row(row)[None]).toarray()[0]
        return np.bincount(self.features, fired * self.votes[:, class_index], self.width)

    def fired(self, rows: Matrix) -> sparse.csr_matrix:
        """[rows, stumps], true where the stump adds its votes."""
        fired = sparse.csr_matrix(rows[:, self.features], dtype=np.float32)
        fired.data = fired.data * self.signs[fired.indices] > self.thresholds[fired.indices]
        fired.eliminate_zeros()
        fired.sort_indices()
        return fired

    def followed_by(self, later: "StumpClassifier") -> "StumpClassifier":
        """The classifier whose scores are the sum of these two."""
        names = ("features", "signs", "thresholds", "votes")
        joined = {n: np.concatenate([getattr(self, n), getattr(later, n)]) for n in names}
        return StumpClassifier(self.width, intercepts=self.intercepts + later.intercepts, **joined)

    def among(self, present: np.ndarray) -> "StumpClassifier":
        """With the classes that had no rows put back."""
        votes, intercepts = np.zeros((len(self.votes), len(present))), np.full(len(present), NEVER)
        votes[:, present], intercepts[present] = self.votes, self.intercepts
        return replace(self, votes=votes, intercepts=intercepts)
