"""Leading eigenvectors of a centred matrix's scatter, by shifted subspace iteration in float32."""

from collections.abc import Callable

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from featboost_spark.core.lanes import LANES
from featboost_spark.core.vectors import Matrix
from featboost_spark.stages.pca import products

# A basis, with one vector a column, to its product with a symmetric matrix.
Product = Callable[[np.ndarray], np.ndarray]
# Eigenvalues in descending order, and their eigenvectors as columns.
Spectrum = tuple[np.ndarray, np.ndarray]

_SETTLED_GAIN = 0.005


def basis_size(components: int, rows: int, width: int) -> int:
    """Spare vectors let the last wanted ones converge."""
    spare = 10 + min(components // 10, 50)
    return min(LANES * -(-(components + spare) // LANES), rows, width)


def decompose_product(
    gram: Product, rows: int, means: np.ndarray, components: int, passes: int, seed: int
) -> Spectrum:
    """Of the scatter of a matrix X that is known only by `gram`, the product with X'X."""
    scatter, size = _centred(gram, rows, means), basis_size(components, rows, len(means))
    basis = _iterate(scatter, len(means), size, passes + 1, seed)
    return _rayleigh_ritz(scatter, basis, components)


def decompose_matrix(
    matrix: Matrix, means: np.ndarray, components: int, passes: int, seed: int, threads: int
) -> Spectrum:
    """Of a whole matrix's scatter. A wide matrix is iterated on the side of its rows."""
    rows, width = matrix.shape

    def gram(basis: np.ndarray) -> np.ndarray:
        return products.gram_product(matrix, basis, threads)

    if rows >= width:
        return decompose_product(gram, rows, means, components, passes, seed)
    transposed = matrix.T if isinstance(matrix, np.ndarray) else matrix.T.tocsr()

    def similarity(basis: np.ndarray) -> np.ndarray:
        return _less_means(products.gram_product(transposed, _less_means(basis), threads))

    of_rows = _iterate(similarity, rows, basis_size(components, rows, width), passes, seed)
    basis = _orthonormalise(
        products.product(transposed, _less_means(of_rows), threads), exactly=True
    )
    return _rayleigh_ritz(_centred(gram, rows, means), basis, components)


def leading_eigenvectors(symmetric: np.ndarray, count: int) -> Spectrum:
    """The `count` largest eigenvalues of a dense symmetric matrix, with their vectors."""
    values, vectors = linalg.eigh(symmetric, driver="evd", check_finite=False)
    return values[::-1][:count].astype(np.float64), np.array(vectors[:, ::-1][:, :count], order="C")


def _centred(gram: Product, rows: int, means: np.ndarray) -> Product:
    means = means.astype(np.float32)

    def scatter(basis: np.ndarray) -> np.ndarray:
        return blas.sger(-rows, means @ basis, means, a=gram(basis).T, overwrite_a=True).T

    return scatter


def _less_means(basis: np.ndarray) -> np.ndarray:
    return basis - basis.mean(axis=0)


def _iterate(product: Product, length: int, size: int, passes: int, seed: int) -> np.ndarray:
    if size == length:
        return np.eye(size, dtype=np.float32)
    basis = np.random.default_rng(seed).random((length, size), np.float32)
    basis -= 0.5
    earlier = np.zeros(size)
    for done in range(passes):
        image, last = product(basis), done == passes - 1
        if done:
            captured = np.einsum("ij,ij->j", basis, image)
            # Each vector's own gain counts, or one dominant direction would hide the rest.
            gains = 1 - earlier / np.maximum(captured, 1e-30)
            last |= bool(gains.clip(0, 1).mean() < _SETTLED_GAIN)
            earlier = captured
            # Centring the unwanted eigenvalues on zero about halves the passes for text.
            basis *= captured.min() / 2
            image -= basis
        basis = _orthonormalise(image, exactly=last)
        if last:
            break
    return basis


def _orthonormalise(basis: np.ndarray, exactly: bool) -> np.ndarray:
    """Cholesky QR in place, which is all matrix products; Householder's where that breaks down."""
    basis = np.ascontiguousarray(basis)
    basis /= max(basis.max(), -basis.min()) or 1
    gram = blas.ssyrk(1, basis.T, lower=True)
    factor, failed = lapack.spotrf(gram, lower=True)
    independence = 0 if failed else (factor.diagonal() ** 2 / gram.diagonal()).min()
    if independence < 1e-5:
        return np.ascontiguousarray(linalg.qr(basis, mode="economic", check_finite=False)[0])
    inverse, _ = lapack.strtri(factor, lower=True)
    basis = blas.strmm(1, inverse, basis.T, lower=True, overwrite_b=True).T
    return _orthonormalise(basis, False) if exactly and independence < 0.05 else basis


def _rayleigh_ritz(scatter: Product, basis: np.ndarray, components: int) -> Spectrum:
    values, rotation = leading_eigenvectors(basis.T @ scatter(basis), components)
    return values, basis @ rotation
