"""The step from tokens to a weighted document-term matrix."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from featboost_spark.kernels.compiled import compiled
from featboost_spark.kernels.key_table import KeyTable
from featboost_spark.kernels.ngrams import Ngrams
from featboost_spark.kernels.steps import Step
from featboost_spark.settings.terms import TermSettings

_NO_NORM, _L1, _L2, _MAX = range(4)
_NORMS = {None: _NO_NORM, "l1": _L1, "l2": _L2, "max": _MAX}


@dataclass(frozen=True)
class TermMatrix(Step):
    settings: TermSettings
    keys: np.ndarray
    scales: np.ndarray  # What a term's count is multiplied by: its IDF.
    features: pa.Table

    @cached_property
    def _columns(self) -> KeyTable:
        return KeyTable(self.keys)

    def apply(self, tokens: pa.ListArray) -> sparse.csr_matrix:
        ngrams = Ngrams(tokens, self.settings)
        matrix = ngrams.count(self._columns.find(ngrams.keys), len(self.keys))
        values = np.empty(matrix.nnz, self.settings.dtype)
        options = (self.settings.binary, self.settings.sublinear_tf, _NORMS[self.settings.norm])
        _weigh(matrix.indptr, matrix.indices, matrix.data, self.scales, *options, values)
        matrix.data = values
        return matrix

    def describe(self, tokens: None) -> pa.Table:
        return self.features


@compiled
def _weigh(
    starts: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
    scales: np.ndarray,
    binary: bool,
    sublinear: bool,
    norm: int,
    values: np.ndarray,
) -> None:
    for row in range(len(starts) - 1):
        total = 0.0
        for at in range(starts[row], starts[row + 1]):
            value = 1.0 if binary else np.float64(counts[at])
            if sublinear and value > 1:
                value = 1 + np.log(value)
            value *= scales[columns[at]]
            values[at] = value
            total = (
                max(total, value)
                if norm == _MAX
                else total + (value * value if norm == _L2 else value)
            )
        if norm != _NO_NORM and total > 0:
            divisor = np.sqrt(total) if norm == _L2 else total
            for at in range(starts[row], starts[row + 1]):
                values[at] /= divisor
