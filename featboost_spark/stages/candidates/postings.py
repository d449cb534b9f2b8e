"""Inverted indexes over a shard of the pool, whole or pruned."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

TILE = 4096  # Documents whose scores fit the processor's first cache.
_DENSE_SHARE = 1 / 20  # Beyond it, a pass over all documents beats visiting those listed.


class Rows(NamedTuple):
    """CSR arrays of fixed types, scaled as the weight needs."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


class Postings(NamedTuple):
    """Feature f is held by documents[starts[f]:starts[f + 1]], with those values."""

    starts: np.ndarray
    documents: np.ndarray
    values: np.ndarray


class DenseFeatures(NamedTuple):
    """The most common features, as [tile, feature, document]."""

    slots: np.ndarray  # A feature's place here, or -1.
    tiles: np.ndarray


def scaled_rows(matrix: sparse.csr_matrix, paper: bool) -> Rows:
    """Each row over its largest value (the paper's equation 1), or else over its length."""
    starts, sizes = matrix.indptr.astype(np.int64), np.diff(matrix.indptr)
    values, firsts = matrix.data.astype(np.float64), starts[:-1][sizes > 0]
    if paper:
        divisors = np.maximum.reduceat(np.abs(values), firsts)
    else:
        divisors = np.sqrt(np.add.reduceat(values * values, firsts))
    values /= np.repeat(divisors, sizes[sizes > 0])
    return Rows(starts, matrix.indices.astype(np.uint32), values)


def whole_index(rows: Rows, width: int) -> tuple[Postings, DenseFeatures]:
    """The postings of the rarer features, and dense rows for the commonest."""
    by_feature = _by_feature(rows, width)
    count, lengths = by_feature.shape[0], np.diff(by_feature.indptr)
    common = lengths > max(_DENSE_SHARE * count, TILE / 64)
    slots = np.where(common, np.cumsum(common) - 1, -1).astype(np.int32)
    tiles = np.zeros((-(-count // TILE), int(common.sum()), TILE), np.float32)
    listed = by_feature[:, common].tocoo()
    tiles[listed.row // TILE, listed.col, listed.row % TILE] = listed.data
    return _postings(by_feature, lengths * ~common), DenseFeatures(slots, tiles)


def pruned_index(rows: Rows, width: int, most: int, paper: bool) -> Postings:
    """For each feature, the documents that it can lift furthest.

    For the cosine, those hold its largest values. The paper's weight divides by the smaller count
    of features, so there they are the shortest documents.
    """
    by_feature = _by_feature(rows, width)
    lengths = np.diff(by_feature.indptr)
    if paper:
        lateness = np.diff(rows.starts)[by_feature.indices]
    else:
        lateness = (2**24 * (1 - np.abs(by_feature.data))).astype(np.int64)
    features = np.repeat(np.arange(width, dtype=np.int64), lengths)
    order = np.argsort(features << 32 | lateness, kind="stable")
    by_feature.indices, by_feature.data = by_feature.indices[order], by_feature.data[order]
    return _postings(by_feature, np.minimum(lengths, most))


def _by_feature(rows: Rows, width: int) -> sparse.csc_matrix:
    arrays = rows.values.astype(np.float32), rows.columns.view(np.int32), rows.starts
    return sparse.csr_matrix(arrays, (len(rows.starts) - 1, width)).tocsc()


def _postings(by_feature: sparse.csc_matrix, lengths: np.ndarray) -> Postings:
    """So many entries from the head of each feature's list."""
    starts = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
    kept = np.arange(starts[-1]) + np.repeat(by_feature.indptr[:-1] - starts[:-1], lengths)
    return Postings(starts, by_feature.indices[kept].astype(np.uint32), by_feature.data[kept])
