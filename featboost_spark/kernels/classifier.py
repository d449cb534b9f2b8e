"""What every fitted classifier offers, and the linear one that most of them become."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from featboost_spark.errors import FeatBoostError
from featboost_spark.kernels.compiled import compiled
from featboost_spark.kernels.steps import Step
from featboost_spark.kernels.vectors import Matrix, as_dense

NEVER = -1e30  # The score of a class without training rows. Finite, as MLlib's vectors must be.


class Classifier(Step):
    @property
    @abstractmethod
    def width(self) -> int: ...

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


@dataclass
class LinearClassifier(Classifier):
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


def dense_row(row: Matrix) -> np.ndarray:
    return as_dense(row).ravel().astype(np.float64)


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
