"""Each query's best candidates so far."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from featboost_spark.core.compiled import inlined, without_allocation

# These loops allocate nothing, and the rounding of weights must not be rearranged.
loop = partial(without_allocation, fastmath={"contract", "nsz"})


class Ranking(NamedTuple):
    """[queries, count], best first: by weight, shared features, then place. -1 is no candidate."""

    weights: np.ndarray
    shared: np.ndarray
    places: np.ndarray

    @staticmethod
    def empty(queries: int, count: int, threshold: float) -> "Ranking":
        """No candidates yet, and only weights above `threshold` can enter."""
        shape = (queries, count)
        unbeatable = np.full(shape, np.iinfo(np.int32).max, np.int32)
        return Ranking(np.full(shape, float(threshold)), unbeatable, np.full(shape, -1, np.int64))

    def of_rows(self, first: int, end: int) -> "Ranking":
        """The ranking of the queries first:end."""
        return Ranking(*(part[first:end] for part in self))


# Some rows of a block of queries, and their ranking within a part of the pool.
Answer = tuple[np.ndarray, Ranking]


def merge_answers(ranking: Ranking, answers: Iterable[Answer]) -> Ranking:
    """`ranking`, with each query's best among the answers. A document is taken only once."""
    for rows, found in answers:
        _merge(ranking, rows, found)
    return ranking


@inlined
def _standing(ranking: Ranking, query: int, rank: int) -> tuple[float, Any, int]:
    weights, shares, places = ranking
    return weights[query, rank], np.int64(shares[query, rank]), -places[query, rank]


@loop
def insert(ranking: Ranking, query: int, weight: float, shared: int, place: int) -> None:
    """Put a candidate at its rank, unless it is there already or ranks too low."""
    weights, shares, places = ranking
    last = rank = weights.shape[1]
    while rank and _standing(ranking, query, rank - 1) < (weight, shared, -place):
        rank -= 1
    if rank == last or (rank and places[query, rank - 1] == place):
        return
    for later in range(last - 1, rank, -1):
        weights[query, later] = weights[query, later - 1]
        shares[query, later] = shares[query, later - 1]
        places[query, later] = places[query, later - 1]
    weights[query, rank], shares[query, rank], places[query, rank] = weight, shared, place


@loop
def _merge(ranking: Ranking, rows: np.ndarray, found: Ranking) -> None:
    for at in range(len(rows)):
        for rank in range(found.places.shape[1]):
            weight, place = found.weights[at, rank], found.places[at, rank]
            if place < 0 or weight < ranking.weights[rows[at], -1]:
                break
            insert(ranking, rows[at], weight, np.int64(found.shared[at, rank]), place)
