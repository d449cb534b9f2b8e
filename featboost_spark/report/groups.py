"""The groups of a corpus without labels, by spherical k-means on a sample."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from featboost_spark.core.vectors import Matrix, as_sparse, class_sums, directions_of, unit_rows
from featboost_spark.report.feature_map import COLOURED_CLASSES
from featboost_spark.stages.pca.decomposition import decompose_matrix
from featboost_spark.validation.coverage import representatives

_COMPONENTS = 24  # Few, so that subjects count and single words do not.
_PASSES = 20
_LEAST_ROWS = 20


class Grouping(NamedTuple):
    """Groups are numbered from the largest down."""

    numbers: np.ndarray  # [rows]: each row's group, or -1 for a row without features.
    typical: np.ndarray  # [groups]: the row most like each group's mean.
    means: sparse.csr_matrix  # [groups, features]


def find_groups(rows: Matrix) -> Grouping | None:
    """Up to COLOURED_CLASSES groups of these rows. None where they are too few or all alike."""
    rows = as_sparse(rows, np.float32)
    filled = np.flatnonzero(np.diff(rows.indptr))
    if len(filled) < _LEAST_ROWS:
        return None
    points = _reduced(rows[filled][:, np.unique(rows.indices)])
    count = min(round((len(filled) / 10) ** 0.5 + 0.5), COLOURED_CLASSES)
    centres = points[representatives(points, count, np.ones(len(points)), points[:0])]
    for _ in range(_PASSES):
        nearest = (points @ centres.T).argmax(axis=1)
        centres = unit_rows(class_sums(points, nearest, count))
    sizes = np.bincount(nearest, minlength=count)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    if len(order) < 2:
        return None
    members = nearest[:, None] == order
    numbers = np.full(rows.shape[0], -1)
    numbers[filled] = members.argmax(axis=1)
    means = sparse.csr_matrix(members.T / sizes[order, None]) @ rows[filled]
    closeness = (directions_of(rows[filled]) @ means.T).toarray()
    typical = np.where(members, closeness, -np.inf).argmax(axis=0)
    return Grouping(numbers, filled[typical], means)


def _reduced(rows: sparse.csr_matrix) -> np.ndarray:
    """The rows' leading principal components, at unit length."""
    rows = directions_of(rows).astype(np.float32)
    centre = np.ravel(rows.mean(axis=0))
    _, axes = decompose_matrix(rows, centre, _COMPONENTS, passes=3, seed=0, threads=1)
    return unit_rows(rows @ axes - centre @ axes)
