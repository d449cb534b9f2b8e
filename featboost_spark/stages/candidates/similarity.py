"""One block of W at a time, of which only each query's best entries are kept.

An index gives rough scores in single precision. Whatever may be among the best is then weighed in
full by `_offer`, so that the exact and the pruned search agree on every weight that both find.
"""

import numpy as np

from featboost_spark.core.compiled import inlined
from featboost_spark.stages.candidates.postings import TILE, DenseFeatures, Postings, Rows
from featboost_spark.stages.candidates.ranking import Ranking, insert, loop

_ROUNDING = 1e10  # Sums in different orders must tie.
_SLACK = 1e-4  # What single precision may lose.
_STRIDE = 64
_LEVELS = 256


def search_exactly(
    queries: Rows,
    pool: Rows,
    index: tuple[Postings, DenseFeatures],
    paper: bool,
    barred: np.ndarray,
    ranking: Ranking,
) -> None:
    """Fill `ranking`. `barred` gives each query a range of pool rows that it may not take."""
    postings, dense = index
    sizes = np.ones(len(dense.tiles) * TILE, np.float32)
    if paper:
        sizes[: len(pool.starts) - 1] = np.diff(pool.starts)
    scratch = (
        np.zeros(len(dense.slots)),
        np.zeros(TILE, np.float32),
        postings.starts[queries.columns],
    )
    _search_tiles(queries, pool, postings, dense, sizes, paper, barred, ranking, *scratch)


def search_pruned(
    queries: Rows,
    pool: Rows,
    postings: Postings,
    shortlist: int,
    paper: bool,
    barred: np.ndarray,
    ranking: Ranking,
) -> None:
    """As `search_exactly`, but only a `shortlist` from the postings is weighed in full."""
    count = len(pool.starts) - 1
    scratch = (
        np.zeros(len(postings.starts) - 1),
        np.zeros(count, np.float32),
        np.empty(count + 1, np.uint32),
        np.empty(count, np.float32),
        np.empty(_LEVELS + 1, np.int64),
    )
    _search_postings(queries, pool, postings, shortlist, paper, barred, ranking, *scratch)


@inlined
def overlap(own: float, other: float, paper: bool) -> float:
    """What a shared feature with these two values adds to the weight."""
    return 1 - abs(own - other) if paper else own * other


@inlined
def rounded(weight: float) -> float:
    """The weight as it is compared."""
    return np.rint(weight * _ROUNDING) / _ROUNDING


@loop
def _spread(queries: Rows, query: int, spread: np.ndarray, scale: float) -> None:
    for at in range(np.uint64(queries.starts[query]), np.uint64(queries.starts[query + 1])):
        spread[queries.columns[at]] = scale * queries.values[at]


@loop
def _offer(
    spread: np.ndarray, size: int, pool: Rows, row: int, paper: bool, ranking: Ranking, query: int
) -> None:
    """Weigh one pool row against the spread-out query, and insert it if it ranks."""
    total, shared = 0.0, 0
    for at in range(np.uint64(pool.starts[row]), np.uint64(pool.starts[row + 1])):
        own, other = spread[pool.columns[at]], pool.values[at]
        shared += own != 0
        total += (own != 0) * overlap(own, other, paper)
    if paper:
        total /= min(size, pool.starts[row + 1] - pool.starts[row])
    weight = rounded(total)
    if weight >= ranking.weights[query, -1]:
        insert(ranking, query, weight, shared, row)


@loop
def _search_tiles(
    queries: Rows,
    pool: Rows,
    postings: Postings,
    dense: DenseFeatures,
    sizes: np.ndarray,
    paper: bool,
    barred: np.ndarray,
    ranking: Ranking,
    spread: np.ndarray,
    scores: np.ndarray,
    cursors: np.ndarray,
) -> None:
    one, zero = np.float32(1), np.float32(0)
    for tile in range(len(dense.tiles)):
        base, tile_sizes = np.uint64(tile * TILE), sizes[tile * TILE : (tile + 1) * TILE]
        for query in range(len(barred)):
            for entry in range(queries.starts[query], queries.starts[query + 1]):
                feature, own = queries.columns[entry], np.float32(queries.values[entry])
                if dense.slots[feature] >= 0:
                    values = dense.tiles[tile, dense.slots[feature]]
                    if paper:
                        for row in range(TILE):
                            scores[row] += one - abs(own - values[row]) if values[row] else zero
                    else:
                        for row in range(TILE):
                            scores[row] += own * values[row]
                    continue
                at, end = np.uint64(cursors[entry]), np.uint64(postings.starts[feature + 1])
                while at < end and postings.documents[at] - base < TILE:
                    other = postings.values[at]
                    scores[postings.documents[at] - base] += (
                        one - abs(own - other) if paper else own * other
                    )
                    at += np.uint64(1)
                cursors[entry] = at

            size = queries.starts[query + 1] - queries.starts[query]
            if paper and size:
                for row in range(TILE):
                    scores[row] /= min(np.float32(size), tile_sizes[row])
            _spread(queries, query, spread, 1.0)
            for first in range(0, TILE, _STRIDE):
                floor = np.float32(max(ranking.weights[query, -1] - _SLACK, 0))
                passing = np.int32(0)
                for step in range(_STRIDE):
                    passing |= np.int32(scores[np.uint64(first + step)] > floor)
                for row in range(first, first + _STRIDE if passing else first):
                    place = tile * TILE + row
                    if scores[row] > floor and not barred[query, 0] <= place < barred[query, 1]:
                        _offer(spread, size, pool, place, paper, ranking, query)
            _spread(queries, query, spread, 0.0)
            for row in range(TILE):
                scores[row] = zero


@loop
def _search_postings(
    queries: Rows,
    pool: Rows,
    postings: Postings,
    shortlist: int,
    paper: bool,
    barred: np.ndarray,
    ranking: Ranking,
    spread: np.ndarray,
    scores: np.ndarray,
    met: np.ndarray,
    rough: np.ndarray,
    histogram: np.ndarray,
) -> None:
    one, tiny = np.float32(1), np.float32(1e-30)
    for query in range(len(barred)):
        count, size = np.uint64(0), queries.starts[query + 1] - queries.starts[query]
        for entry in range(queries.starts[query], queries.starts[query + 1]):
            feature, own = queries.columns[entry], np.float32(queries.values[entry])
            for at in range(
                np.uint64(postings.starts[feature]), np.uint64(postings.starts[feature + 1])
            ):
                row, other = postings.documents[at], postings.values[at]
                before = scores[row]
                met[count] = row
                count += np.uint64(before == 0)
                after = before + (one - abs(own - other) if paper else own * other)
                scores[row] = after if after != 0 else tiny

        best = tiny
        for at in range(count):
            row = met[at]
            score = np.float32(0) if barred[query, 0] <= row < barred[query, 1] else scores[row]
            if paper:
                score /= np.float32(min(size, pool.starts[row + 1] - pool.starts[row]))
            rough[at], scores[row], best = score, 0, max(best, score)

        # The shortlist is every level above a cut, and as much of the cut level as fits.
        scale = np.float32(_LEVELS) / best
        for level in range(_LEVELS + 1):
            histogram[level] = 0
        for at in range(count):
            histogram[np.uint32(max(rough[at], 0) * scale)] += 1
        cut, room = _LEVELS, shortlist
        while cut and histogram[cut] < room:
            cut, room = cut - 1, room - histogram[cut]
        _spread(queries, query, spread, 1.0)
        for at in range(count):
            level = rough[at] * scale
            if level >= cut and rough[at] > 0 and (level >= cut + 1 or room > 0):
                room -= level < cut + 1
                _offer(spread, size, pool, np.int64(met[at]), paper, ranking, query)
        _spread(queries, query, spread, 0.0)
