"""Columns as bare NumPy arrays.

For one text, building Arrow arrays and SciPy matrices takes several times as long as the work.
So the steps of a default model work on these forms, and hand them on as they are.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from featboost_spark.core.hashing import string_bytes
from featboost_spark.core.vectors import append_dense, as_sparse, csr_arrays

_STRING_LISTS = pa.list_(pa.dictionary(pa.int32(), pa.string()))


class Tokens(NamedTuple):
    """Text i has the words numbers[offsets[i]:offsets[i + 1]].

    Word w is spelled data[bounds[w]:bounds[w + 1]]. All but those bytes are int32.
    """

    offsets: np.ndarray
    numbers: np.ndarray
    data: np.ndarray
    bounds: np.ndarray

    @staticmethod
    def of(lists: "pa.ListArray | Tokens") -> "Tokens":
        """From lists of strings. A null string is an empty word."""
        if isinstance(lists, Tokens):
            return lists
        values = lists.values
        if not isinstance(values, pa.DictionaryArray):
            values = values.cast(pa.string()).fill_null("").dictionary_encode()
        # Copies, since numba would compile once more for Arrow's read-only buffers.
        numbers = (np.array(part.to_numpy(), np.int32) for part in (lists.offsets, values.indices))
        return Tokens(*numbers, *map(np.array, string_bytes(values.dictionary)))

    @property
    def words(self) -> pa.StringArray:
        """The distinct words, in the order of their numbers."""
        return strings_in(self.data, self.bounds)

    def standard(self) -> pa.ListArray:
        """As list<dictionary<int32, string>>."""
        # pa.array would import pandas, which costs more than most scans.
        buffers = [None, pa.py_buffer(self.numbers)]
        indices = pa.Array.from_buffers(pa.int32(), len(self.numbers), buffers)
        values = pa.DictionaryArray.from_arrays(indices, self.words, safe=False)
        count, buffers = len(self.offsets) - 1, [None, pa.py_buffer(self.offsets)]
        return pa.Array.from_buffers(_STRING_LISTS, count, buffers, children=[values])


class SparseRows(NamedTuple):
    """A CSR matrix, under SciPy's names."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    shape: tuple[int, int]

    @staticmethod
    def of(matrix: Any, dtype: type | None = None) -> "SparseRows":
        """From any matrix, in one form so that a loop is compiled only once."""
        if not isinstance(matrix, SparseRows):
            rows = as_sparse(standard(matrix))
            indptr, indices, data = csr_arrays(rows, np.int32, None)
            matrix = SparseRows(data, indices, indptr, rows.shape)
        if dtype and matrix.data.dtype != dtype:
            return matrix._replace(data=matrix.data.astype(dtype))
        return matrix

    def standard(self) -> sparse.csr_matrix:
        """As SciPy's matrix."""
        return sparse.csr_matrix(self[:3], self.shape)


class SparseAndDense(NamedTuple):
    """A float32 matrix whose last columns are dense."""

    first: SparseRows
    last: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns, of both parts together."""
        return len(self.last), self.first.shape[1] + self.last.shape[1]

    def standard(self) -> sparse.csr_matrix:
        """As SciPy's matrix, without the zeros."""
        return sparse.csr_matrix(
            append_dense(*self.first[:3], self.first.shape[1], self.last), self.shape
        )


def standard(column: Any) -> Any:
    """The column as a block holds it, whether or not it is in a plain form."""
    return column.standard() if hasattr(column, "standard") else column


def strings_in(data: np.ndarray, bounds: np.ndarray) -> pa.StringArray:
    """String i is the UTF-8 bytes data[bounds[i]:bounds[i + 1]]. The bounds are int32."""
    return pa.StringArray.from_buffers(len(bounds) - 1, pa.py_buffer(bounds), pa.py_buffer(data))
