"""Each row's most similar rows, by shared words and by meaning together."""

import numpy as np
from scipy import sparse

from featboost_spark.core.compiled import compiled
from featboost_spark.core.vectors import csr_arrays

_NEIGHBOURS = 10
_QUERIES_AT_ONCE = 256


def nearest_rows(
    words: sparse.csr_matrix, dense: np.ndarray, hashes: np.ndarray, first: int, end: int
) -> sparse.csr_matrix:
    """[end - first, rows]: the similarities of these rows to their nearest others.

    A similarity is the product of two rows' `words` plus that of their `dense` columns, of which
    there may be none. Only positive ones count, and never between rows of one hash.
    """
    places = np.zeros((end - first, _NEIGHBOURS), np.int32)
    similarities = np.zeros(places.shape, np.float32)
    rows, postings = csr_arrays(words), csr_arrays(words.T.tocsr())
    dense, hashes = np.require(dense, np.float32, "C"), np.require(hashes, None, ["C", "W"])
    for start in range(first, end, _QUERIES_AT_ONCE):
        products = dense[start : min(start + _QUERIES_AT_ONCE, end)] @ dense.T
        results = places[start - first :], similarities[start - first :]
        _keep_best(*rows, *postings, hashes, start, products, *results)
    layout = places.ravel(), _NEIGHBOURS * np.arange(len(places) + 1)
    return sparse.csr_matrix((similarities.ravel(), *layout), (len(places), len(hashes)))


def smooth(rows: np.ndarray, similarities: sparse.csr_matrix) -> np.ndarray:
    """Each row, plus the weighted mean of its neighbours, plus the mean of theirs.

    Two rows are neighbours if either chose the other in `similarities`, [rows, rows].
    """
    links = similarities + similarities.T
    totals = np.ravel(links.sum(axis=1))
    means = sparse.diags(1 / np.where(totals > 0, totals, 1)) @ links
    return rows + means @ (rows + means @ rows)


@compiled
def _keep_best(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    posting_starts: np.ndarray,
    holders: np.ndarray,
    held_values: np.ndarray,
    hashes: np.ndarray,
    first: int,
    products: np.ndarray,
    places: np.ndarray,
    similarities: np.ndarray,
) -> None:
    """Add the words' products to the dense ones, and insert each query's best in order."""
    for query in range(len(products)):
        row, totals, best = first + query, products[query], similarities[query]
        for at in range(starts[row], starts[row + 1]):
            for posting in range(posting_starts[columns[at]], posting_starts[columns[at] + 1]):
                totals[holders[posting]] += values[at] * held_values[posting]
        floor = np.float32(0)
        for other in range(len(totals)):
            if totals[other] > floor and hashes[other] != hashes[row]:
                rank = len(best) - 1
                while rank and best[rank - 1] < totals[other]:
                    best[rank], places[query, rank] = best[rank - 1], places[query, rank - 1]
                    rank -= 1
                best[rank], places[query, rank] = totals[other], other
                floor = best[-1]
