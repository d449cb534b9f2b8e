"""Matrices to and from the Arrow layout of MLlib's vectors."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from featboost_spark.core.compiled import compiled
from featboost_spark.errors import FeatBoostError

Matrix: TypeAlias = sparse.csr_matrix | np.ndarray

VECTOR = pa.struct(
    [
        pa.field("type", pa.int8(), nullable=False),
        pa.field("size", pa.int32()),
        pa.field("indices", pa.list_(pa.field("element", pa.int32(), nullable=False))),
        pa.field("values", pa.list_(pa.field("element", pa.float64(), nullable=False))),
    ]
)
_SPARSE, _DENSE = 0, 1


def to_vectors(matrix: Matrix) -> pa.StructArray:
    """One MLlib vector a row. Spark does not check them, so indices are sorted and cast here."""
    rows, width = matrix.shape
    index_type, value_type = VECTOR.field("indices").type, VECTOR.field("values").type
    if isinstance(matrix, np.ndarray):
        kind, data = _DENSE, matrix.ravel()
        offsets = (np.arange(rows + 1) * width).astype(np.int32)
        sizes, indices = pa.nulls(rows, pa.int32()), pa.nulls(rows, index_type)
    else:
        ordered = matrix if matrix.has_sorted_indices else matrix.sorted_indices()
        kind, data, offsets = _SPARSE, ordered.data, ordered.indptr.astype(np.int32)
        sizes = pa.array(np.full(rows, width, np.int32))
        indices = pa.ListArray.from_arrays(
            offsets, ordered.indices.astype(np.int32, copy=False), type=index_type
        )
    values = pa.ListArray.from_arrays(offsets, data.astype(np.float64, copy=False), type=value_type)
    kinds = pa.array(np.full(rows, kind, np.int8))
    return pa.StructArray.from_arrays([kinds, sizes, indices, values], fields=list(VECTOR))


def from_vectors(vectors: pa.StructArray) -> Matrix:
    """A dense matrix when every row is dense, or else a sparse one."""
    if vectors.null_count:
        raise FeatBoostError("The vector column holds nulls. Drop or fill those rows.")
    kinds, sizes, indices, values = vectors.flatten()
    dense = kinds.to_numpy() == _DENSE
    lengths = pc.list_value_length(values).to_numpy()
    widths = np.unique(np.where(dense, lengths, sizes.fill_null(0).to_numpy()))
    if len(widths) > 1:
        raise mixed_widths(widths[0], widths[-1])
    shape = (len(vectors), int(widths.max(initial=0)))
    data = np.array(values.flatten(), np.float64)
    if not np.isfinite(data).all():
        raise FeatBoostError("The vector column holds NaN or infinite values. Replace them.")
    if dense.all():
        return data.reshape(shape)
    pointers = np.concatenate([[0], np.cumsum(lengths)])
    columns = np.arange(len(data)) - np.repeat(pointers[:-1], lengths)
    columns[np.repeat(~dense, lengths)] = indices.filter(pa.array(~dense)).flatten().to_numpy()
    matrix = sparse.csr_matrix((data, columns, pointers), shape=shape)
    matrix.eliminate_zeros()
    return matrix


def mixed_widths(one: int, other: int) -> FeatBoostError:
    """The error for vectors of two sizes."""
    return FeatBoostError(f"Vectors must be of one size, but there are sizes {one} and {other}.")


def as_sparse(matrix: Matrix, dtype: type | None = None) -> sparse.csr_matrix:
    """The matrix as CSR, without a copy where it already is."""
    if isinstance(matrix, np.ndarray) and matrix.ndim == 2 and matrix.size < 2**31:
        dense = np.require(matrix, dtype, ["C", "W"])
        if dense.dtype in (np.float32, np.float64):  # SciPy takes ten times as long.
            nothing = (
                np.zeros(0, dense.dtype),
                np.zeros(0, np.int32),
                np.zeros(len(dense) + 1, np.int32),
            )
            return sparse.csr_matrix(append_dense(*nothing, 0, dense), dense.shape)
    return sparse.csr_matrix(matrix, dtype=dtype)


@compiled
def append_dense(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, width: int, dense: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The CSR arrays of sparse rows of this width, followed by the dense rows' non-zero values."""
    most, used = len(columns) + dense.size, np.uint64(0)
    new_values, new_columns = np.empty(most, dense.dtype), np.empty(most, np.int32)
    new_starts = np.zeros(len(starts), np.int32)
    for row in range(len(dense)):
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            new_columns[used], new_values[used] = columns[at], values[at]
            used += np.uint64(1)
        for column in range(dense.shape[1]):
            new_columns[used], new_values[used] = width + column, dense[row, column]
            used += np.uint64(dense[row, column] != 0)
        new_starts[row + 1] = used
    return new_values[:used], new_columns[:used], new_starts


def as_dense(matrix: Matrix) -> np.ndarray:
    """The matrix as a NumPy array, without a copy where it already is one."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def one_hot(labels: Matrix, classes: int) -> sparse.csr_matrix:
    """float64[rows, classes] of ones, from class indices or from a matrix of labels."""
    if not isinstance(labels, np.ndarray):
        return as_sparse(labels, np.float64)
    count = len(labels)
    return sparse.csr_matrix((np.ones(count), labels, np.arange(count + 1)), (count, classes))


def csr_arrays(
    rows: sparse.csr_matrix, start_type: type = np.int64, value_type: type | None = np.float32
) -> tuple[np.ndarray, ...]:
    """Starts, int32 columns and values, in one form so that a loop is compiled only once.

    With a `value_type` of None, the values keep theirs.
    """
    typed = (rows.indptr, start_type), (rows.indices, np.int32), (rows.data, value_type)
    return tuple(np.require(array, kind, ["C", "W"]) for array, kind in typed)


def class_sums(rows: sparse.csr_matrix, labels: np.ndarray, classes: int) -> sparse.csr_matrix:
    """[classes, features]: the sum of each class's rows."""
    return one_hot(labels, classes).T.tocsr() @ rows


def class_presence(rows: Matrix, labels: np.ndarray, classes: int) -> sparse.csr_matrix:
    """[class, feature]: the rows in which the feature is not zero."""
    rows = as_sparse(rows)
    present = sparse.csr_matrix((rows.data != 0, rows.indices, rows.indptr), rows.shape)
    return class_sums(present, labels, classes)


def directions_of(rows: sparse.csr_matrix) -> sparse.csr_matrix:
    """The rows at unit length, in float64. An empty row stays empty."""
    rows = rows.astype(np.float64)
    lengths = np.sqrt(np.ravel(rows.power(2).sum(axis=1)))
    rows.data /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(rows.indptr))
    return rows


def dense_row(row: Matrix) -> np.ndarray:
    """float64[features], from a matrix of one row."""
    return as_dense(row).ravel().astype(np.float64)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Dense rows at length 1. A row of zeros stays as it is."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)
