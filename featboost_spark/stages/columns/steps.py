"""The steps from a column's cells to features, each with rows of about length 1."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from featboost_spark.core.step import Step
from featboost_spark.core.tags import saved_as
from featboost_spark.core.vectors import Matrix, as_sparse, one_hot
from featboost_spark.stages.columns.reading import Reading


class ColumnEncoder(Step):
    """Encodes one column, or one part of a date."""

    reading: Reading

    @abstractmethod
    def apply(self, cells: pa.Array) -> sparse.csr_matrix:
        """[rows, len(names)]."""

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """The name of each feature."""


@saved_as("column-bands")
@dataclass(frozen=True)
class Bands(ColumnEncoder):
    """A number or date by its nearness to some of its quantiles, which no skew can upset.

    A value is shared between the two knots around it. A further feature is its rank, from 0 to 1,
    and the last marks a missing value.
    """

    reading: Reading
    knots: np.ndarray  # Ascending.

    def apply(self, cells: pa.Array) -> sparse.csr_matrix:
        numbers, count = self.reading.numbers(cells), len(self.knots)
        is_missing = np.isnan(numbers)
        places = np.interp(np.nan_to_num(numbers), self.knots, np.arange(count))
        below = places.astype(np.int64)
        upper_share, rank = places - below, places / max(count - 1, 1)
        columns = np.column_stack(
            [below, np.minimum(below + 1, count - 1), np.tile([count, count + 1], (len(places), 1))]
        )
        values = np.column_stack([1 - upper_share, upper_share, rank, is_missing])
        values[is_missing, :3] = 0
        rows = np.repeat(np.arange(len(places)), 4)
        return sparse.csr_matrix(
            (values.ravel(), (rows, columns.ravel())), (len(places), count + 2)
        )

    @property
    def names(self) -> list[str]:
        if self.reading.kind == "date":
            knots = np.datetime_as_string(self.knots.astype("datetime64[s]"), "auto").tolist()
        else:
            knots = [f"{knot:.10g}" for knot in self.knots]
        title = self.reading.title
        return [*(f"{title}~{knot}" for knot in knots), f"{title}:rank", f"{title}:missing"]


@saved_as("column-categories")
@dataclass(frozen=True)
class Categories(ColumnEncoder):
    """A one for the cell's category, for any other or unseen category, or for none."""

    reading: Reading
    values: pa.StringArray

    def apply(self, cells: pa.Array) -> sparse.csr_matrix:
        found, count = self.reading.categories(cells), len(self.values)
        places = np.array(pc.index_in(found, self.values).fill_null(count))
        return one_hot(places + np.array(found.is_null()), count + 2)

    @property
    def names(self) -> list[str]:
        title = self.reading.title
        known = [f"{title}={value}" for value in self.values.to_pylist()]
        return [*known, f"{title}:other", f"{title}:missing"]


@saved_as("column-vector")
@dataclass(frozen=True)
class CentredVector(ColumnEncoder):
    """A vector less the mean one, over their usual distance. A missing vector is the mean."""

    reading: Reading
    mean: np.ndarray
    distance: float

    def apply(self, cells: pa.Array) -> sparse.csr_matrix:
        vectors, present = self.reading.vectors(cells, len(self.mean))
        rows = np.zeros((len(cells), len(self.mean)))
        rows[present] = (vectors - self.mean) / self.distance
        return as_sparse(rows)

    @property
    def names(self) -> list[str]:
        return [f"{self.reading.title}#{place}" for place in range(len(self.mean))]


@saved_as("side-columns")
@dataclass(frozen=True)
class SideColumns(Step):
    """The text's features, followed by each encoder's, times its scale."""

    encoders: list[ColumnEncoder]
    scales: list[float]

    def apply(self, features: Matrix, side: pa.Table) -> sparse.csr_matrix:
        added = [
            encoder.apply(side[encoder.reading.name].combine_chunks()) * scale
            for encoder, scale in zip(self.encoders, self.scales, strict=True)
        ]
        rows = sparse.hstack([as_sparse(features), *added], "csr", features.dtype)
        rows.eliminate_zeros()
        return rows

    def describe(self, features: pa.Table, side: None) -> pa.Table:
        added = [
            pa.Table.from_pylist(
                [{"name": name, "kind": "column", "scale": scale} for name in encoder.names]
            )
            for encoder, scale in zip(self.encoders, self.scales, strict=True)
        ]
        return pa.concat_tables([features, *added], promote_options="permissive")
