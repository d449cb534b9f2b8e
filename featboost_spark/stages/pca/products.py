"""A sparse matrix times many vectors. Sixteen at a time stay in the processor's cache."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from featboost_spark.core.compiled import compiled
from featboost_spark.core.lanes import LANES, add_row, add_scaled, multiply_row, zero_lanes
from featboost_spark.core.vectors import Matrix, csr_arrays

_LEAST_USES = 4  # Of each weight. With fewer, rearranging the weights costs more than it saves.


def product(matrix: Matrix, basis: np.ndarray, threads: int = 1) -> np.ndarray:
    """X basis, in the basis's precision."""
    is_small = isinstance(matrix, np.ndarray) or matrix.nnz < _LEAST_USES * len(basis)
    if is_small or basis.dtype != np.float32:
        return matrix.astype(basis.dtype, copy=False) @ basis
    return _by_panels(_add_product, matrix, basis, matrix.shape[0], threads)


def gram_product(matrix: Matrix, basis: np.ndarray, threads: int = 1) -> np.ndarray:
    """X'(X basis), without ever storing X basis."""
    if isinstance(matrix, np.ndarray):
        return matrix.T @ (matrix @ basis)
    return _by_panels(_add_gram_product, matrix, basis, len(basis), threads)


def _by_panels(
    add: Callable[..., None], matrix: Matrix, basis: np.ndarray, length: int, threads: int
) -> np.ndarray:
    arrays, result = csr_arrays(matrix), np.empty((length, basis.shape[1]), basis.dtype)

    def multiply(first: int) -> None:
        panel = basis[:, first : first + LANES]
        source, target = zero_lanes(len(basis)), zero_lanes(length)
        source[:, : panel.shape[1]] = panel
        add(*arrays, source, target, zero_lanes(1))
        result[:, first : first + LANES] = target[:, : panel.shape[1]]

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(multiply, range(0, basis.shape[1], LANES)))
    return result


@compiled
def _add_product(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(len(starts) - 1):
        multiply_row(sums, source, columns, values, starts[row], starts[row + 1])
        add_scaled(target, row, sums, 0, np.float32(1))


@compiled
def _add_gram_product(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(len(starts) - 1):
        multiply_row(sums, source, columns, values, starts[row], starts[row + 1])
        add_row(target, sums, columns, values, starts[row], starts[row + 1])
