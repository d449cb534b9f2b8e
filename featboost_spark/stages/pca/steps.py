"""The step from a matrix to its principal components' scores."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from featboost_spark.core.keep_columns import describe_columns
from featboost_spark.core.step import Step
from featboost_spark.core.tags import saved_as
from featboost_spark.core.vectors import Matrix, mixed_widths
from featboost_spark.stages.pca.products import product

_NAMING_TERMS = 4
_ROWS_AT_ONCE = 4096


@saved_as("projection")
@dataclass(frozen=True)
class Projection(Step):
    """Scores are `matrix @ weights - offsets`, in the weights' precision."""

    weights: np.ndarray  # [columns, components]: the axes, with the columns' scales folded in.
    offsets: np.ndarray
    heaviest: np.ndarray  # [components, a few]: the columns that name each.
    statistics: pa.Table  # `component`, from 1, `variance` and `variance_share`.
    keeps_empty: bool = False  # A sparse row without any value scores 0, as the mean row does.

    @staticmethod
    def of(
        axes: np.ndarray, means: np.ndarray, scales: np.ndarray, variances: np.ndarray, total: float
    ) -> "Projection":
        """Overwrites `axes`. Each is turned so that its heaviest column counts positively."""
        heaviest = _heaviest(axes)
        axes *= np.sign(axes[heaviest[:, 0], np.arange(len(heaviest))])
        axes *= scales.astype(axes.dtype)[:, None]
        statistics = {
            "component": np.arange(1, len(variances) + 1),
            "variance": variances,
            "variance_share": variances / total,
        }
        return Projection(axes, means.astype(axes.dtype) @ axes, heaviest, pa.table(statistics))

    def apply(self, matrix: Matrix) -> np.ndarray:
        if matrix.shape[1] != len(self.weights):
            raise mixed_widths(len(self.weights), matrix.shape[1])
        if isinstance(matrix, np.ndarray):
            # In float32, BLAS would round a row visibly differently from batch to batch.
            scores = matrix.astype(np.float64, copy=False) @ self.weights - self.offsets
            return scores.astype(self.weights.dtype, copy=False)
        scores = product(matrix, self.weights)
        scores -= self.offsets
        if self.keeps_empty:
            scores[np.diff(matrix.indptr) == 0] = 0
        return scores

    def describe(self, features: pa.Table | None) -> pa.Table:
        terms = describe_columns(features, self.heaviest.ravel())["name"].to_numpy()
        loadings = self.weights[self.heaviest, np.arange(len(self.heaviest))[:, None]]
        signed = np.where(loadings < 0, "-", "+").astype(object) + terms.reshape(loadings.shape)
        numbers = self.statistics["component"].to_pylist()
        names = [f"pc{n}: {' '.join(row)}" for n, row in zip(numbers, signed, strict=True)]
        named = self.statistics.add_column(0, "name", pa.array(names, pa.string()))
        return named.add_column(1, "kind", pa.repeat("component", len(names)))

    def keep(self, components: np.ndarray) -> "Projection":
        """The same scores for these components, without the cost of the others."""
        return Projection(
            self.weights.take(components, axis=1),
            self.offsets[components],
            self.heaviest[components],
            self.statistics.take(components),
            self.keeps_empty,
        )

    def times(self, factor: float) -> "Projection":
        """Scores that are this many times as large."""
        factor, at = float(factor), self.statistics.column_names.index("variance")
        variances = self.statistics[at].to_numpy() * factor**2
        statistics = self.statistics.set_column(at, "variance", [variances])
        weights, offsets = self.weights * factor, self.offsets * factor
        return replace(self, weights=weights, offsets=offsets, statistics=statistics)


def _heaviest(axes: np.ndarray) -> np.ndarray:
    """Each axis's few largest entries' positions, largest first, without a copy of the axes."""
    count = min(_NAMING_TERMS, len(axes))
    # No axis's last wanted entry is smaller than it is among the first rows.
    floors = np.partition(np.abs(axes[:_ROWS_AT_ONCE]), -count, axis=0)[-count]
    places = [
        np.flatnonzero(np.abs(axes[first : first + _ROWS_AT_ONCE]) >= floors)
        + first * axes.shape[1]
        for first in range(0, len(axes), _ROWS_AT_ONCE)
    ]
    columns, owners = np.divmod(np.concatenate(places), axes.shape[1])
    order = np.lexsort((-np.abs(axes[columns, owners]), owners))
    starts = np.searchsorted(owners[order], np.arange(axes.shape[1]))
    return columns[order[starts[:, None] + np.arange(count)]]
