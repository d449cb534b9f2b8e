"""Weighing queries against the documents that are listed under their keys.

The work goes key by key. A list gets a small inverted index of its own, which stays in the
processor's cache while all the key's queries are weighed.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from featboost_spark.core.compiled import inlined
from featboost_spark.stages.candidates.postings import Rows
from featboost_spark.stages.candidates.ranking import Ranking, insert, loop
from featboost_spark.stages.candidates.similarity import overlap, rounded

_HALVINGS = 7


class _Index(NamedTuple):
    """Room for one list's index. Its members are numbered from 0, and slot 0 is always empty."""

    slots: np.ndarray  # By feature.
    features: np.ndarray  # By slot.
    starts: np.ndarray  # Slot s holds the entries starts[s]:starts[s + 1].
    members: np.ndarray
    values: np.ndarray


class Lists:
    """The pool rows under each key, from bool[pool rows, keys]."""

    def __init__(self, pool: Rows, listed: sparse.csr_matrix, paper: bool) -> None:
        self._pool, self._paper, self._width = pool, paper, listed.shape[1] // 2
        by_key = listed.tocsc()
        self._starts, self._rows = by_key.indptr.astype(np.int64), by_key.indices.astype(np.int64)
        self._values = listed.T @ np.diff(pool.starts)  # Of each list's rows together.

    def search(
        self, queries: Rows, asked: sparse.csr_matrix, barred: np.ndarray, ranking: Ranking
    ) -> None:
        """Fill `ranking` from the lists of the `asked` keys, bool[queries, keys].

        `barred` gives each query a range of pool rows that it may not take.
        """
        order = np.argsort(asked.indices)
        askers = np.repeat(np.arange(asked.shape[0]), np.diff(asked.indptr))[order]
        keys = asked.indices[order].astype(np.int64)
        values = self._values[keys].max(initial=0) + 3
        rows = (self._starts[keys + 1] - self._starts[keys]).max(initial=0)
        numbers = (np.zeros(size, np.uint32) for size in (self._width, values, values, values))
        index = _Index(*numbers, np.empty(values))  # type: ignore[call-arg]
        scratch = index, np.empty(rows), np.zeros(rows), np.zeros(rows, np.int32)
        lists = self._pool, self._starts, self._rows
        _search(queries, askers, keys, *lists, self._paper, barred, ranking, *scratch)


@loop
def _search(
    queries: Rows,
    askers: np.ndarray,
    keys: np.ndarray,
    pool: Rows,
    list_starts: np.ndarray,
    listed: np.ndarray,
    paper: bool,
    barred: np.ndarray,
    ranking: Ranking,
    index: _Index,
    sizes: np.ndarray,
    weights: np.ndarray,
    shared: np.ndarray,
) -> None:
    slots = 0
    for at in range(len(keys)):
        query, rows = askers[at], listed[list_starts[keys[at]] : list_starts[keys[at] + 1]]
        if at == 0 or keys[at] != keys[at - 1]:
            slots = _build(index, slots, pool, rows, sizes)
        for entry in range(queries.starts[query], queries.starts[query + 1]):
            slot, own = index.slots[queries.columns[entry]], queries.values[entry]
            for held in range(np.uint64(index.starts[slot]), np.uint64(index.starts[slot + 1])):
                weights[index.members[held]] += overlap(own, index.values[held], paper)
                shared[index.members[held]] += 1
        size = np.float64(queries.starts[query + 1] - queries.starts[query])
        for member in range(len(rows)):
            weight = rounded(
                weights[member] / min(size, sizes[member]) if paper else weights[member]
            )
            is_barred = (barred[query, 0] <= rows[member]) & (rows[member] < barred[query, 1])
            weights[member] = -1.0 if is_barred else weight
        floor = _floor(weights[: len(rows)], ranking.weights[query, -1], ranking.places.shape[1])
        for member in range(len(rows)):
            if weights[member] >= floor:
                insert(ranking, query, weights[member], np.int64(shared[member]), rows[member])
        for member in range(len(rows)):
            weights[member], shared[member] = 0, 0


@loop
def _build(index: _Index, earlier: int, pool: Rows, rows: np.ndarray, sizes: np.ndarray) -> int:
    """Index these rows in place of a list with so many slots. Returns its own number of them."""
    for slot in range(earlier + 1):
        index.slots[index.features[slot]], index.starts[slot + 1] = 0, 0
    used = 0
    for member in range(len(rows)):
        first, end = pool.starts[rows[member]], pool.starts[rows[member] + 1]
        sizes[member] = end - first
        for at in range(np.uint64(first), np.uint64(end)):
            feature = pool.columns[at]
            index.features[used + 1] = feature
            is_new = index.slots[feature] == 0
            used += is_new
            index.slots[feature] += is_new * used
            index.starts[index.slots[feature]] += 1
    for slot in range(1, used + 2):
        index.starts[slot] += index.starts[slot - 1]
    for member in range(len(rows)):
        first, end = pool.starts[rows[member]], pool.starts[rows[member] + 1]
        for at in range(np.uint64(first), np.uint64(end)):
            slot = index.slots[pool.columns[at]]
            index.starts[slot] -= 1
            index.members[index.starts[slot]] = member
            index.values[index.starts[slot]] = pool.values[at]
    return used


@inlined
def _floor(weights: np.ndarray, low: float, count: int) -> float:
    """`low`, or a higher weight that `count` of these reach. Counting is cheaper than ranking."""
    high = 1.0
    for _ in range(_HALVINGS):
        middle, reaching = (low + high) / 2, 0
        for at in range(len(weights)):
            reaching += weights[at] >= middle
        low, high = (middle, high) if reaching >= count else (low, middle)
    return low
