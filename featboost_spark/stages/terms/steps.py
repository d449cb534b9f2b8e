"""The step from tokens to a weighted document-term matrix."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.compiled import compiled
from featboost_spark.core.key_table import KeyTable
from featboost_spark.core.plain import SparseRows, Tokens
from featboost_spark.core.step import PlainStep
from featboost_spark.core.tags import saved_as
from featboost_spark.stages.terms.ngrams import Ngrams
from featboost_spark.stages.terms.settings import TermSettings

_NO_NORM, _L1, _L2, _MAX = range(4)
_LOGS = np.log(np.arange(64).clip(1))  # Of the usual counts.
_NORMS = {None: _NO_NORM, "l1": _L1, "l2": _L2, "max": _MAX}


@saved_as("term-matrix")
@dataclass(frozen=True)
class TermMatrix(PlainStep):
    """Lists of tokens to a matrix [rows, terms], whose columns follow `keys`."""

    settings: TermSettings
    keys: np.ndarray
    scales: np.ndarray  # What a term's count is multiplied by: its IDF.
    features: pa.Table

    @cached_property
    def _columns(self) -> KeyTable:
        return KeyTable(self.keys)

    @cached_property
    def _groups(self) -> tuple[np.ndarray, np.ndarray]:
        """Which terms share a norm, and each such group's weight."""
        weights = self.settings.kind_weights
        if weights is None:
            return np.zeros(len(self.keys), np.int8), np.ones(1)
        kinds = pc.dictionary_encode(self.features["kind"].combine_chunks())
        by_group = [weights.get(kind, 1.0) for kind in kinds.dictionary.to_pylist()]
        return np.array(kinds.indices, np.int8), np.array(by_group)

    def apply_plain(self, tokens: pa.ListArray | Tokens) -> SparseRows:
        settings, ngrams = self.settings, Ngrams(tokens, self.settings)
        counts, columns, starts, shape = ngrams.count(
            self._columns.find(ngrams.keys), len(self.keys)
        )
        values = np.empty(len(counts), settings.dtype)
        options = (settings.binary, settings.sublinear_tf, _NORMS[settings.norm])
        _weigh(starts, columns, counts, self.scales, *self._groups, *options, values)
        return SparseRows(values, columns, starts, shape)

    def describe(self, tokens: None) -> pa.Table:
        return self.features


@compiled
def _weigh(
    starts: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
    scales: np.ndarray,
    groups: np.ndarray,
    group_weights: np.ndarray,
    binary: bool,
    sublinear: bool,
    norm: int,
    values: np.ndarray,
) -> None:
    totals = np.empty(len(group_weights))
    for row in range(len(starts) - 1):
        first, last = np.uint64(starts[row]), np.uint64(starts[row + 1])
        for group in range(len(totals)):
            totals[group] = 0
        for at in range(first, last):
            value = 1.0 if binary else np.float64(counts[at])
            if sublinear and value > 1:
                value = 1 + (_LOGS[int(value)] if value < len(_LOGS) else np.log(value))
            column = np.uint32(columns[at])
            value *= scales[column]
            values[at], own = value, np.uint8(groups[column])
            if norm == _MAX:
                totals[own] = max(totals[own], value)
            elif norm != _NO_NORM:
                totals[own] += value * value if norm == _L2 else value
        for group in range(len(totals)):
            divisor = np.sqrt(totals[group]) if norm == _L2 else totals[group]
            totals[group] = (divisor if divisor > 0 else 1.0) / group_weights[group]
        for at in range(first, last):
            values[at] /= totals[np.uint8(groups[np.uint32(columns[at])])]
