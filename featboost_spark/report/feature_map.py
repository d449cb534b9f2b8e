"""A sample of documents on two directions of the feature space."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from featboost_spark.core.vectors import Matrix, as_sparse
from featboost_spark.report.evidence import FeatureMap, MapAxis
from featboost_spark.report.features import largest, most_readable, without_stems
from featboost_spark.stages.pca.decomposition import decompose_product

COLOURED_CLASSES = 8

_LEAST_MAPPED = 5
_AXIS_NAMES = 3
_FLAT = 1e-4  # A smaller share of the variance is rounding.


def feature_map(
    rows: Matrix,
    labels: np.ndarray,
    means: sparse.csr_matrix,
    classes: np.ndarray,
    features: pa.Table,
    test_only: bool,
) -> FeatureMap | None:
    """The directions in which these classes' means differ most, and then those in which rows do.

    So without classes they are principal components. `features` describes the columns.
    None where the rows span no plane.
    """
    rows = as_sparse(rows, np.float32)
    used = np.flatnonzero(np.bincount(rows.indices))
    if min(rows.shape[0], len(used)) < _LEAST_MAPPED:
        return None
    rows = _at_unit_length(rows[:, used])
    count, centre = rows.shape[0], np.ravel(rows.mean(axis=0))
    total = float((rows.data**2).sum() - count * centre @ centre)
    if total < _FLAT * count:
        return None
    apart = _offsets(means[:, used].toarray().astype(np.float32)) * np.float32(total**0.5)
    # Past about half of a dense matrix, BLAS is the faster.
    matrix = rows.toarray() if rows.nnz > count * len(used) / 2 else rows

    def gram(basis: np.ndarray) -> np.ndarray:
        return matrix.T @ (matrix @ basis) + apart.T @ (apart @ basis)

    variances, axes = decompose_product(gram, count, centre, components=2, passes=3, seed=0)
    if variances[1] < _FLAT * total:
        return None
    axes *= np.sign(axes[abs(axes).argmax(axis=0), [0, 1]])

    readable = most_readable(features)[used]

    def end(weights: np.ndarray) -> list[str]:
        terms = (
            features["name"].take(used[largest(weights * readable, 4 * _AXIS_NAMES)]).to_pylist()
        )
        return without_stems(terms)[:_AXIS_NAMES]

    ends = [MapAxis(end(-axis), end(axis)) for axis in axes.T]
    return FeatureMap(matrix @ axes, labels, classes.tolist(), ends, test_only)


def _at_unit_length(rows: sparse.csr_matrix) -> sparse.csr_matrix:
    owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    rows.data /= np.sqrt(np.maximum(np.bincount(owners, rows.data**2), 1e-30))[owners]
    return rows


def _offsets(means: np.ndarray) -> np.ndarray:
    """From the means' own centre, at one length, so that one odd class cannot claim an axis."""
    offsets = means - means.sum(axis=0) / max(len(means), 1)
    return offsets / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-30)
