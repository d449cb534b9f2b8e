"""The steps from a wide term matrix to a few scaled terms and components."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from featboost_spark.core.compiled import compiled
from featboost_spark.core.keep_columns import KeepColumns
from featboost_spark.core.step import Step
from featboost_spark.core.tags import saved_as
from featboost_spark.core.vectors import Matrix, as_sparse, csr_arrays, mixed_widths, unit_rows
from featboost_spark.stages.pca.steps import Projection

COMPONENT_LENGTH = 0.5  # Of a row's components, beside terms of length 1.


@saved_as("scaled-columns")
@dataclass(frozen=True)
class ScaledColumns(Step):
    """Keeps some columns, multiplies each by its scale, and brings each row to one length."""

    columns: np.ndarray
    width: int  # Of the input.
    scales: np.ndarray
    length: float = 1.0
    importance: np.ndarray | None = None

    @cached_property
    def _places(self) -> np.ndarray:
        """A column that is dropped goes to a spare last place, whose scale is 0."""
        places = np.full(self.width, len(self.columns), np.uint32)
        places[self.columns] = np.arange(len(self.columns))
        return places

    @cached_property
    def _scales(self) -> np.ndarray:
        return np.append(self.scales, 0).astype(np.float32)

    def apply(self, matrix: Matrix) -> sparse.csr_matrix:
        if matrix.shape[1] != self.width:
            raise mixed_widths(self.width, matrix.shape[1])
        rows = matrix if isinstance(matrix, sparse.csr_matrix) else as_sparse(matrix)
        source = csr_arrays(rows, np.int32)
        starts, columns, values = map(np.empty_like, source)
        _cut(*source, self._places, self._scales, self.length, starts, columns, values)
        kept = values[: starts[-1]], columns[: starts[-1]], starts
        return sparse.csr_matrix(kept, (rows.shape[0], len(self.columns)))

    def describe(self, features: pa.Table | None) -> pa.Table:
        statistics = {"scale": self.scales}
        if self.importance is not None:
            statistics["importance"] = self.importance
        return KeepColumns(self.columns, self.width, pa.table(statistics)).describe(features)


@saved_as("term-components")
@dataclass(frozen=True)
class TermComponents(Step):
    """Components of the frequent terms, in rows of length 1. A row without any term stays 0."""

    frequent: ScaledColumns
    projection: Projection

    @cached_property
    def _emphasis(self) -> np.ndarray:
        """Leading components count for more still: with few labels, the rest are mostly noise."""
        return self.projection.statistics["variance"].to_numpy().astype(np.float32) ** 0.25

    def apply(self, matrix: Matrix) -> np.ndarray:
        rows = self.frequent.apply(matrix)
        scores = self.projection.apply(rows) * self._emphasis
        return unit_rows(scores * (np.diff(rows.indptr) > 0)[:, None])

    def describe(self, features: pa.Table | None) -> pa.Table:
        return self.projection.describe(self.frequent.describe(features))


@saved_as("budgeted-features")
@dataclass(frozen=True)
class BudgetedFeatures(Step):
    terms: ScaledColumns
    components: TermComponents | None = None

    def apply(self, matrix: Matrix) -> sparse.csr_matrix:
        components = self.components.apply(matrix) if self.components else None
        return joined(self.terms, matrix, components)

    def describe(self, features: pa.Table | None) -> pa.Table:
        parts = [step.describe(features) for step in (self.terms, self.components) if step]
        return pa.concat_tables(parts, promote_options="default")


def joined(
    terms: ScaledColumns, matrix: Matrix, components: np.ndarray | None
) -> sparse.csr_matrix:
    """The kept terms, then the components at their share of the length."""
    kept = terms.apply(matrix)
    if components is None:
        return kept
    count, width = components.shape
    values = (components * (COMPONENT_LENGTH * terms.length)).astype(np.float32).ravel()
    layout = np.tile(np.arange(width, dtype=np.int32), count), width * np.arange(count + 1)
    shortened = sparse.csr_matrix((values, *layout), components.shape)
    shortened.eliminate_zeros()
    return sparse.hstack([kept, shortened], format="csr")


@compiled
def _cut(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    places: np.ndarray,
    scales: np.ndarray,
    length: float,
    new_starts: np.ndarray,
    new_columns: np.ndarray,
    new_values: np.ndarray,
) -> None:
    used = np.uint64(0)
    new_starts[0] = 0
    for row in range(len(starts) - 1):
        first, total = used, 0.0
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            place = places[np.uint32(columns[at])]
            value = values[at] * scales[place]
            new_columns[used], new_values[used] = place, value
            used += np.uint64(value != 0)
            total += np.float64(value) * value
        factor = length / np.sqrt(total)
        for at in range(first, used):
            new_values[at] *= factor
        new_starts[row + 1] = used
