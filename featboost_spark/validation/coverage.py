"""A few rows that represent many, by greedy facility location over cosine similarities."""

import heapq
from collections.abc import Iterator

import numpy as np

_CELLS_AT_ONCE = 4_000_000
_REACH = 10  # A chosen row can represent this many times its even share of the rows.


def representatives(
    points: np.ndarray, count: int, weights: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """The places of up to `count` points, with the one that adds most first.

    `points` [rows, width] and `known` [others, width] have rows of unit length. The choice
    maximises the sum over all points of `weights` [rows] times the similarity to the nearest
    chosen or known point. Ties go to the earlier place.
    """
    count = min(count, len(points))
    neighbours, similarities = _nearest(points, min(_REACH * len(points) // count, len(points)))
    covered = np.concatenate([part.max(axis=1, initial=0) for part in _products(points, known)])

    def gain(row: int) -> float:
        near = neighbours[row]
        return float(np.maximum(similarities[row] - covered[near], 0) @ weights[near])

    # Gains only shrink, so a row whose fresh gain still leads the stale ones is the best.
    waiting = sorted((-gain(row), row) for row in range(len(points)))
    chosen: list[int] = []
    while len(chosen) < count:
        _, row = heapq.heappop(waiting)
        fresh = (-gain(row), row)
        if waiting and fresh > waiting[0]:
            heapq.heappush(waiting, fresh)
        else:
            chosen.append(row)
            covered[neighbours[row]] = np.maximum(covered[neighbours[row]], similarities[row])
    return np.array(chosen)


def _nearest(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's most similar points, itself included, and their similarities: [rows, count]."""
    places, similarities = [], []
    for part in _products(points, points):
        places.append(np.argpartition(part, -count, axis=1)[:, -count:].astype(np.int32))
        similarities.append(np.take_along_axis(part, places[-1], axis=1))
    return np.concatenate(places), np.concatenate(similarities)


def _products(points: np.ndarray, others: np.ndarray) -> Iterator[np.ndarray]:
    """The rows of points @ others.T, a bounded slice at a time."""
    step = max(_CELLS_AT_ONCE // max(len(others), 1), 1)
    return (points[first : first + step] @ others.T for first in range(0, len(points), step))
