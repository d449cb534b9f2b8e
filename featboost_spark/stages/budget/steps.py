"""The steps from a wide term matrix to a few scaled terms and dense columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from featboost_spark.core.compiled import compiled
from featboost_spark.core.keep_columns import KeepColumns
from featboost_spark.core.plain import SparseAndDense, SparseRows, standard
from featboost_spark.core.step import PlainStep, Step
from featboost_spark.core.tags import saved_as
from featboost_spark.core.vectors import (
    Matrix,
    as_dense,
    mixed_widths,
    unit_rows,
)
from featboost_spark.stages.pca.steps import Projection


@saved_as("scaled-columns")
@dataclass(frozen=True)
class ScaledColumns(PlainStep):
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

    def apply_plain(self, matrix: Matrix | SparseRows) -> SparseRows | SparseAndDense:
        """float32[rows, kept columns]."""
        return self.beside(matrix, [])

    def beside(
        self, matrix: Matrix | SparseRows, dense: Sequence[tuple[np.ndarray, float]]
    ) -> SparseRows | SparseAndDense:
        """The kept columns, then each dense matrix times its weight and the terms' length."""
        count, width = matrix.shape
        if width != self.width:
            raise mixed_widths(self.width, width)
        rows = SparseRows.of(matrix, np.float32)
        values, columns, starts = _cut(*rows[:3], self._places, self._scales, self.length)
        kept = SparseRows(values, columns, starts, (count, len(self.columns)))
        if not dense:
            return kept
        parts = [part * np.float32(weight * self.length) for part, weight in dense]
        added = np.hstack(parts) if parts[1:] else parts[0]
        return SparseAndDense(kept, np.ascontiguousarray(added, np.float32))

    def describe(self, features: pa.Table | None) -> pa.Table:
        """The kept features, with their `scale` and any `importance`."""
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
        """float32[rows, components]."""
        rows = self.frequent.apply(matrix)
        scores = self.projection.apply(rows) * self._emphasis
        return unit_rows(scores * (np.diff(rows.indptr) > 0)[:, None])

    def describe(self, features: pa.Table | None) -> pa.Table:
        """Each component, named by its heaviest terms."""
        return self.projection.describe(self.frequent.describe(features))


@saved_as("budgeted-features")
@dataclass(frozen=True)
class BudgetedFeatures(PlainStep):
    """The kept terms, then any components, then the dense inputs. Weights are lengths beside the
    terms' own."""

    terms: ScaledColumns
    components: TermComponents | None = None
    component_weight: float = 0.5  # Format 1 has no such field, and means this value.
    dense_weights: Sequence[float] = ()

    def apply_plain(
        self, matrix: Matrix | SparseRows, *dense: Matrix
    ) -> SparseRows | SparseAndDense:
        """float32[rows, features], from the term matrix and a matrix for each dense weight."""
        parts = list(zip(map(as_dense, map(standard, dense)), self.dense_weights, strict=True))
        if self.components:
            parts.insert(0, (self.components.apply(matrix), self.component_weight))
        return self.terms.beside(matrix, parts)

    def describe(self, features: pa.Table | None, *dense: pa.Table | None) -> pa.Table:
        """The features in order. Dense inputs that are the user's own are left out."""
        parts = [step.describe(features) for step in (self.terms, self.components) if step]
        described = [table for table in dense if table is not None]
        return pa.concat_tables(parts + described, promote_options="default")


@compiled
def _cut(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    scales: np.ndarray,
    length: float,
) -> tuple[np.ndarray, ...]:
    most, used = len(columns), np.uint64(0)
    new_starts, new_columns = np.zeros(len(starts), np.int32), np.empty(most, np.int32)
    new_values = np.empty(most, np.float32)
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
    return new_values[:used], new_columns[:used], new_starts
