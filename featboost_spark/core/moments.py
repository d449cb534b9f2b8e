"""Means and variances of columns, which merge across blocks, and Cronbach's alpha."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from featboost_spark.core.compiled import compiled
from featboost_spark.core.vectors import Matrix, as_dense, as_sparse, mixed_widths


@dataclass(frozen=True)
class Moments:
    """The arrays hold one entry a column, and a last one for the rows' sums."""

    rows: int
    values: int  # That are not zero.
    centres: np.ndarray
    squares: np.ndarray  # Summed squared distances from the centre.

    @staticmethod
    def of(matrix: Matrix) -> "Moments":
        """The moments of one matrix [rows, columns]."""
        rows, width = matrix.shape
        if isinstance(matrix, np.ndarray):
            return Moments(rows, *_dense_moments(np.require(matrix, None, ["C", "W"])))
        columns = np.concatenate([matrix.indices, np.full(rows, width)])
        values = np.concatenate([matrix.data, matrix @ np.ones(width)])
        centres = np.bincount(columns, values) / rows
        absent = rows - np.bincount(columns)
        squares = np.bincount(columns, (values - centres[columns]) ** 2) + absent * centres**2
        return Moments(rows, int(np.count_nonzero(matrix.data)), centres, squares)

    def __add__(self, other: "Moments") -> "Moments":
        if self.width != other.width:
            raise mixed_widths(self.width, other.width)
        rows, gaps = self.rows + other.rows, other.centres - self.centres
        return Moments(
            rows,
            self.values + other.values,
            self.centres + gaps * (other.rows / rows),
            self.squares + other.squares + gaps**2 * (self.rows * other.rows / rows),
        )

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.centres) - 1

    @property
    def means(self) -> np.ndarray:
        """float64[columns]."""
        return self.centres[:-1]

    @property
    def variances(self) -> np.ndarray:
        """Over the rows, not one fewer. A constant column's is exactly zero."""
        return self._variances()[:-1]

    def cronbach_alpha(self) -> float | None:
        """None where it is undefined: with one column, or when all rows have the same sum."""
        of_sums = self._variances()[-1]
        if self.width < 2 or of_sums == 0:
            return None
        return float(self.width / (self.width - 1) * (1 - self.variances.sum() / of_sums))

    def _variances(self) -> np.ndarray:
        variances = self.squares / self.rows
        return np.where(variances > (1e-12 * self.centres) ** 2, variances, 0)


@compiled
def _dense_moments(matrix: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    """In float64, without a copy of the matrix in that type."""
    rows, width = matrix.shape
    centres, squares, sums, values = np.zeros(width + 1), np.zeros(width + 1), np.zeros(rows), 0
    for row in range(rows):
        for column in range(width):
            centres[column] += matrix[row, column]
            sums[row] += matrix[row, column]
            values += matrix[row, column] != 0
    centres[width] = sums.sum()
    centres /= rows
    for row in range(rows):
        for column in range(width):
            squares[column] += (matrix[row, column] - centres[column]) ** 2
    squares[width] = ((sums - centres[width]) ** 2).sum()
    return values, centres, squares


@dataclass(frozen=True)
class Standardiser:
    """Scales columns, and centres those that can be centred without filling the matrix.

    A column whose mean exceeds its deviation is over half full, and is also the one whose implicit
    centring would cancel digits. What is left of the means is `remaining_means`.
    """

    scales: np.ndarray
    subtracted: np.ndarray
    remaining_means: np.ndarray
    dense: bool

    @staticmethod
    def of(moments: Moments, scale: bool) -> "Standardiser":
        """For columns with these moments. With `scale`, they get unit variance."""
        means, deviations = moments.means, np.sqrt(moments.variances)
        varying = deviations > 0
        scales = varying / np.where(varying & scale, deviations, 1)
        dense = 4 * moments.values > moments.rows * moments.width
        subtracted = np.where(dense | (np.abs(means) > deviations), means, 0)
        return Standardiser(scales, subtracted, (means - subtracted) * scales, dense)

    def apply(self, matrix: Matrix, dtype: type) -> Matrix:
        """The standardised matrix, of the same shape and in this type."""
        if self.dense:
            return ((as_dense(matrix) - self.subtracted) * self.scales).astype(dtype)
        rows = as_sparse(matrix)
        if self.subtracted.any():
            rows = rows - as_sparse(np.ones((rows.shape[0], 1))) @ as_sparse(self.subtracted)
        values = (rows.data * self.scales[rows.indices]).astype(dtype)
        return sparse.csr_matrix((values, rows.indices, rows.indptr), rows.shape)
