"""I-CF: absent features filled from all documents, weighted by cosine (Breese et al., 1998)."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from featboost_spark.core.step import Step
from featboost_spark.core.tags import saved_as
from featboost_spark.core.vectors import Matrix, as_sparse, directions_of, mixed_widths

_ROWS_AT_A_TIME = 128


@saved_as("inner-product-filling")
@dataclass(frozen=True)
class InnerProductFill(Step):
    """Fills a matrix from `pool`, which is [documents, features]."""

    pool: sparse.csr_matrix

    def apply(self, matrix: Matrix) -> np.ndarray:
        """Dense, since nearly every feature gets some value."""
        if matrix.shape[1] != self.pool.shape[1]:
            raise mixed_widths(self.pool.shape[1], matrix.shape[1])
        rows, directions = as_sparse(matrix, np.float64), directions_of(self.pool)
        filled = np.empty(rows.shape, np.float32)
        for start in range(0, len(filled), _ROWS_AT_A_TIME):
            part = slice(start, start + _ROWS_AT_A_TIME)
            own = rows[part].toarray()
            weights = directions @ own.T  # A row's own length cancels in the mean.
            totals = np.abs(weights).sum(axis=0)
            means = self.pool.T @ (weights / np.where(totals > 0, totals, 1))
            filled[part] = np.where(own != 0, own, means.T)
        return filled

    def describe(self, features: pa.Table | None) -> pa.Table | None:
        return features
