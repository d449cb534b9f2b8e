"""The step that keeps some of a matrix's columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from featboost_spark.core.step import Step
from featboost_spark.core.tags import saved_as
from featboost_spark.core.vectors import Matrix, mixed_widths


@saved_as("keep-columns")
@dataclass(frozen=True)
class KeepColumns(Step):
    """A matrix to some of its columns, dense or sparse as it came."""

    columns: np.ndarray  # Positions in the input, in the output's order.
    width: int  # Of the input.
    statistics: pa.Table | None = None  # One row a kept column, added to its description.

    def apply(self, matrix: Matrix) -> Matrix:
        if matrix.shape[1] != self.width:
            raise mixed_widths(self.width, matrix.shape[1])
        if isinstance(matrix, np.ndarray):
            return matrix.take(self.columns, axis=1)
        return matrix[:, self.columns]

    def describe(self, features: pa.Table | None) -> pa.Table:
        kept = describe_columns(features, self.columns)
        for name in self.statistics.column_names if self.statistics else ():
            kept = kept.append_column(name, self.statistics[name])  # type: ignore[index]
        return kept


def describe_columns(features: pa.Table | None, columns: np.ndarray) -> pa.Table:
    """These columns' descriptions. A user's own columns are named by their positions."""
    if features is not None:
        return features.take(columns)
    names = pa.array([f"x{column}" for column in columns.tolist()], pa.string())
    return pa.table({"name": names, "kind": pa.repeat("column", len(names))})


def distinct_names(names: Sequence[str]) -> list[str]:
    """The names, with `#` and its place added to each that is empty or repeats an earlier one."""
    given = set(names)
    distinct: dict[str, None] = {}
    for index, name in enumerate(names):
        if not name or name in distinct:
            name = f"{name}#{index}"
            while name in given or name in distinct:
                name += "#"
        distinct[str(name)] = None
    return list(distinct)
