"""Fitted classifiers: linear ones, which most methods give, and boosted stumps."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from featboost_spark.core.compiled import compiled
from featboost_spark.core.step import Step
from featboost_spark.core.tags import saved_as
from featboost_spark.core.vectors import Matrix, dense_row
from featboost_spark.errors import FeatBoostError

NEVER = -1e30  # The score of a class without training rows. Finite, as MLlib's vectors must be.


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

    def scores(self, rows: Matrix) -> np.ndarray:
        if isinstance(rows, np.ndarray):
            return rows.astype(np.float64, copy=False) @ self.weights + self.intercepts
        scores = np.empty((rows.shape[0], len(self.intercepts)))
        scores[:] = self.intercepts
        starts, columns = rows.indptr.astype(np.int64), rows.indices.astype(np.int32)
        _add_products(starts, columns, rows.data.astype(np.float64), self.weights, scores)
        return scores

    def contributions(self, row: Matrix, class_index: int) -> np.ndarray:
        return dense_row(row) * self.weights[:, class_index]


@compiled
def _add_products(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
) -> None:
    """SciPy would either sum in float32 or copy all the weights at every call."""
    for row in range(len(scores)):
        for at in range(starts[row], starts[row + 1]):
            column, value = columns[at], values[at]
            for label in range(scores.shape[1]):
                scores[row, label] += value * weights[column, label]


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
