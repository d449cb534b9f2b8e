"""The exact cross-validated error of ridge regression on one-hot classes, from sums by fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from featboost_spark.core.compiled import compiled
from featboost_spark.core.moments import Moments
from featboost_spark.core.target import Labels
from featboost_spark.core.vectors import Matrix, as_dense, one_hot
from featboost_spark.stages.genetic.rankings import Scatter

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Sums:
    """X'X and X'Y of some rows, where X ends with a column of ones for the intercept."""

    gram: np.ndarray  # The lower triangle, row by row.
    cross: np.ndarray

    @staticmethod
    def of(matrix: Matrix, labels: Labels, classes: int, means: np.ndarray) -> "Sums":
        """Subtracting the means changes no prediction, and keeps the sums' digits."""
        size = len(means) + 1
        gram, cross = np.zeros(size * (size + 1) // 2), np.zeros((classes, size))
        # Products of a few thousand rows lose no more digits than the rows' own precision has.
        precision = np.float32 if matrix.dtype == np.float32 else np.float64
        for first in range(0, labels.shape[0], _ROWS_AT_ONCE):
            part = slice(first, first + _ROWS_AT_ONCE)
            rows = np.ones((labels[part].shape[0], size), precision)
            np.subtract(as_dense(matrix[part]), means.astype(precision), out=rows[:, :-1])
            _add_packed(blas.get_blas_funcs("syrk", [rows])(1, rows.T).T, gram)
            cross += one_hot(labels[part], classes).T.astype(precision) @ rows
        return Sums(gram, np.ascontiguousarray(cross.T))

    @staticmethod
    def byte_size(width: int, classes: int) -> int:
        """The memory that one fold's sums take."""
        return 8 * (width + 1) * (width // 2 + 1 + classes)

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.gram + other.gram, self.cross + other.cross)

    @property
    def rows(self) -> float:
        """The number of rows that were summed."""
        return self.gram[-1]

    def gram_of(self, columns: np.ndarray) -> np.ndarray:
        """These ascending columns' products, in the upper triangle of a Fortran-ordered array."""
        square = np.zeros((len(columns), len(columns)))
        _unpack(np.require(self.gram, requirements="W"), columns, square)
        return square.T


@dataclass(frozen=True)
class LeastSquaresFitness:
    """Equals `-cross_val_score(Ridge(ridge), ..., scoring="neg_mean_squared_error").mean()`."""

    total: Sums
    training: list[Sums]  # For each fold, the sums of all other folds.
    ridge: float

    @staticmethod
    def of(
        folds: Sequence[Sums], ridge: float, always: Sums | None = None
    ) -> "LeastSquaresFitness":
        """Overwrites the folds' arrays. `always` are the sums of rows that every fold trains on."""
        total = sum([*folds[1:], *filter(None, [always])], folds[0])
        for fold in folds:
            np.subtract(total.gram, fold.gram, out=fold.gram)
            np.subtract(total.cross, fold.cross, out=fold.cross)
        return LeastSquaresFitness(total, list(folds), ridge)

    def error(self, mask: np.ndarray) -> float:
        """The cross-validated error on the columns of a mask, bool[columns]."""
        columns = np.append(np.flatnonzero(mask), len(mask))
        gram, cross = self.total.gram_of(columns), self.total.cross[columns]
        errors = []
        for training in self.training:
            targets = training.cross[columns]
            weights = self._solve(training, columns, targets)
            # The held-out squared error is that of all rows less that of the training rows.
            of_all = np.vdot(weights, blas.dsymm(1, gram, weights) - 2 * cross)
            of_training = -np.vdot(weights, targets) - self.ridge * (weights[:-1] ** 2).sum()
            held = self.total.rows - training.rows
            ones = (cross[-1] - targets[-1]).sum()  # The held-out targets' own sum of squares.
            errors.append((ones + of_all - of_training) / held)
        return sum(errors) / len(errors) / cross.shape[1]

    def scatter(self, moments: Moments) -> Scatter:
        """The columns were centred before they were summed."""
        upper = self.total.gram_of(np.arange(moments.width))
        gram = upper + np.triu(upper, 1).T
        return Scatter(gram.diagonal(), self.total.cross[:-1], gram.__getitem__)

    def _solve(self, training: Sums, columns: np.ndarray, targets: np.ndarray) -> np.ndarray:
        def system() -> np.ndarray:
            square = training.gram_of(columns)
            np.einsum("ii->i", square)[:-1] += self.ridge
            return square

        square = system()
        diagonal = square.diagonal().copy()
        factor, weights, failed = lapack.dposv(square, targets, overwrite_a=True)
        if failed or (factor.diagonal() ** 2 < 1e-11 * diagonal).any():
            return linalg.pinvh(system(), rtol=1e-12, lower=False) @ targets
        return weights


@compiled
def _add_packed(square: np.ndarray, triangle: np.ndarray) -> None:
    for row in range(len(square)):
        for at in range(row + 1):
            triangle[np.uint64(row * (row + 1) // 2 + at)] += square[row, at]


@compiled
def _unpack(triangle: np.ndarray, columns: np.ndarray, square: np.ndarray) -> None:
    for row in range(len(columns)):
        start = columns[row] * (columns[row] + 1) // 2
        for at in range(row + 1):
            square[row, at] = triangle[np.uint64(start + columns[at])]
