"""Fitted classifiers: linear ones, which most methods give, and boosted stumps."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from featboost_spark.core.compiled import compiled
from featboost_spark.core.plain import SparseAndDense, SparseRows
from featboost_spark.core.step import Step
from featboost_spark.core.tags import saved_as
from featboost_spark.core.vectors import Matrix, dense_row
from featboost_spark.errors import FeatBoostError

NEVER = -1e30  # The score of a class without training rows. Finite, as MLlib's vectors must be.
_PRODUCTS_A_RUN = 64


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
        if isinstance(rows, SparseAndDense):
            rows, begun = rows.first, rows.last @ self.weights[rows.first.shape[1] :]
        else:
            begun = np.empty((0, len(self.intercepts)), np.float32)
        rows = SparseRows.of(rows, np.float32 if rows.data.dtype == np.float32 else np.float64)
        # NumPy asks for large pages, which are far quicker to fill for the first time.
        scores = np.empty((rows.shape[0], len(self.intercepts)))
        _score(*rows[:3], self.weights, self.intercepts, begun, scores)
        return scores

    def apply_plain(self, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        return self.apply(rows)  # `scores` takes the plain forms too.

    def contributions(self, row: Matrix, class_index: int) -> np.ndarray:
        return dense_row(row) * self.weights[:, class_index]


@compiled
def _score(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    intercepts: np.ndarray,
    begun: np.ndarray,  # Part of each row's scores, or no rows.
    scores: np.ndarray,
) -> None:
    """SciPy would either sum in float32 throughout or copy all the weights at every call.

    Here short runs of products are summed in the rows' precision, and their sums in float64.
    """
    sums = np.zeros(len(intercepts), values.dtype)
    for row in range(len(scores)):
        for label in range(len(sums)):
            scores[row, label] = intercepts[label] + (begun[row, label] if len(begun) else 0)
        for first in range(starts[row], starts[row + 1], _PRODUCTS_A_RUN):
            for at in range(first, min(first + _PRODUCTS_A_RUN, starts[row + 1])):
                column, value = np.uint32(columns[np.uint64(at)]), values[np.uint64(at)]
                for label in range(len(sums)):
                    sums[label] += value * weights[column, label]
            for label in range(len(sums)):
                scores[row, label] += sums[label]
                sums[label] = 0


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
