"""Linear SVMs across shards, by consensus ADMM (Boyd et al., 2011) in its dual form.

With z the agreed weights and X'a what a shard's dual variables add up to, the shard's next
problem starts from 2z - (the z before) whatever its own history. So a shard keeps only its dual
variables, and it sends only how far it moved from that common start.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from featboost_spark.core.block import Block, in_order
from featboost_spark.engine.cluster import Shared
from featboost_spark.engine.dataset import Dataset
from featboost_spark.stages.classifiers.examples import Examples

# (rows, multiple of the cost, round, starting weights, dual variables to update, passes) -> weights
Descent = Callable[[Block, float, int, np.ndarray, np.ndarray, int], np.ndarray]

DUAL_BYTES = 4
_PASSES = 2
# Rounds stop when the weights move by less than this share. Large shards each know much of the
# answer, and a round over them is dear; over small ones, rounds are both needed and cheap.
_LOOSEST, _TIGHTEST, _LARGE_SHARD_BYTES = 0.11, 0.015, 100_000_000


class _Message(NamedTuple):
    """What a shard sends to one partition: a slice of its move, and to its own, its dual too."""

    shard: int
    move: np.ndarray  # Some rows of [features + 1, outputs].
    dual: sparse.csr_matrix | None  # [the shard's rows, outputs]


class _Received(NamedTuple):
    """One slice of all the shards' moves, summed; and the dual variables of one shard."""

    move: np.ndarray
    shard: int
    dual: sparse.csr_matrix | None


def solve_by_consensus(
    examples: Examples, descend: Descent, outputs: int, most_rounds: int
) -> np.ndarray:
    """Weights, float32[features + 1, outputs]."""
    shards = examples.shards_needed(DUAL_BYTES)
    shards = min(shards + shards % 2, examples.rows)
    stiffness = shards**0.5  # One over ADMM's rho.
    fullness = examples.size / shards / _LARGE_SHARD_BYTES
    tolerance = np.clip(_LOOSEST * fullness, _TIGHTEST, _LOOSEST)

    rows = examples.in_shards(shards).cache(disk_only=True)
    agreed, start, total = np.zeros((3, examples.width + 1, outputs), np.float32)
    inputs: Dataset[Any] = rows.map_partitions(
        lambda _, pairs: [([piece for _, piece in pairs], None)]
    )
    earlier = None
    for number in range(most_rounds):
        shared = rows.cluster.share(start)
        advance = partial(_advance, descend, shared, shards, stiffness, number)
        # Executors sum the moves, so that the driver receives only the total.
        results = inputs.map_partitions(advance).group(shards).map(_receive).cache(disk_only=True)
        total += np.concatenate(results.map(lambda result: result.move).collect())
        shared.drop_copies()
        if earlier:
            earlier.release()
        earlier = results
        inputs = rows.beside(
            results.map(lambda result: (result.shard, result.dual)).shuffle(shards)
        )

        change = (total - stiffness * agreed) / (stiffness + shards)
        agreed += change
        start = agreed + change
        if np.linalg.norm(change) <= tolerance * np.linalg.norm(agreed):
            break
    rows.release()
    results.release()
    return agreed


def _advance(
    descend: Descent,
    start: Shared[np.ndarray],
    shards: int,
    stiffness: float,
    number: int,
    shard: int,
    inputs: Iterable[tuple[list[Block], sparse.csr_matrix | None]],
) -> Iterator[tuple[int, _Message]]:
    [(pieces, kept)] = inputs
    block = in_order(pieces)
    pieces.clear()
    shape = len(block), start.value.shape[1]
    dual = np.zeros(shape, np.float32) if kept is None else kept.toarray()
    move = descend(block, stiffness, number, start.value, dual, _PASSES)
    move -= start.value
    for place, part in enumerate(np.array_split(move, shards)):
        yield place, _Message(shard, part, sparse.csr_matrix(dual) if place == shard else None)


def _receive(group: tuple[int, list[_Message]]) -> _Received:
    place, messages = group[0], sorted(group[1], key=lambda message: message.shard)
    moves = reduce(np.add, (message.move for message in messages))
    return _Received(moves, place, messages[place].dual)
