"""Linear SVMs across shards, by consensus ADMM (Boyd et al., 2011) in its dual form.

With z the agreed weights and X'a what a shard's dual variables add up to, the shard's next
problem starts from 2z - (the z before) whatever its own history. So a shard keeps only its dual
variables, and it sends only how far it moved from that common start.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from pyspark import Broadcast, StorageLevel
from scipy import sparse

from featboost_spark.kernels.block import Block
from featboost_spark.stages.exchange import in_order
from featboost_spark.stages.training.examples import Examples

# (rows, multiple of the cost, round, starting weights, dual variables to update, passes) -> weights
Descent = Callable[[Block, float, int, np.ndarray, np.ndarray, int], np.ndarray]

DUAL_BYTES = 4
_PASSES = 2
# Rounds stop when the weights move by less than this share. Large shards each know much of the
# answer, and a round over them is dear; over small ones, rounds are both needed and cheap.
_LOOSEST, _TIGHTEST, _LARGE_SHARD_BYTES = 0.11, 0.015, 100_000_000


def agree(examples: Examples, descend: Descent, outputs: int, most_rounds: int) -> np.ndarray:
    """Weights, float32[features + 1, outputs]."""
    shards = examples.shards_needed(DUAL_BYTES)
    shards = min(shards + shards % 2, int(examples.counts.sum()))
    stiffness = shards**0.5  # One over ADMM's rho.
    fullness = examples.size / shards / _LARGE_SHARD_BYTES
    tolerance = np.clip(_LOOSEST * fullness, _TIGHTEST, _LOOSEST)

    rows = examples.in_shards(shards).persist(StorageLevel.DISK_ONLY)
    agreed, start, total = np.zeros((3, examples.width + 1, outputs), np.float32)
    inputs = rows
    for number in range(most_rounds):
        shared = rows.context.broadcast(start)
        advance = partial(_advance, descend, shared, stiffness, number, shards)
        # One shuffle holds the dual variables for the next round, and sums the moves by slice.
        mail = inputs.mapPartitionsWithIndex(advance).partitionBy(shards, int)
        total += np.concatenate(mail.mapPartitions(_sum_moves).collect())
        shared.unpersist()
        inputs = rows.union(mail)  # Partition by partition, since they share a partitioner.

        change = (total - stiffness * agreed) / (stiffness + shards)
        agreed += change
        start = agreed + change
        if np.linalg.norm(change) <= tolerance * np.linalg.norm(agreed):
            break
    rows.unpersist()
    return agreed


def _advance(
    descend: Descent,
    start: Broadcast,
    stiffness: float,
    number: int,
    shards: int,
    shard: int,
    arrivals: Iterable[tuple[int, Any]],
) -> Iterator[tuple[int, Any]]:
    pieces, kept = [], None
    for _, item in arrivals:
        if isinstance(item, Block):
            pieces.append(item)
        elif sparse.issparse(item):
            kept = item
    block = in_order(pieces)
    pieces.clear()
    shape = len(block), start.value.shape[1]
    dual = np.zeros(shape, np.float32) if kept is None else kept.toarray()
    move = descend(block, stiffness, number, start.value, dual, _PASSES)
    move -= start.value
    yield shard, sparse.csr_matrix(dual)
    for place, part in enumerate(np.array_split(move, shards)):
        yield place, (shard, part)


def _sum_moves(arrivals: Iterable[tuple[int, Any]]) -> Iterator[np.ndarray]:
    moves: dict[int, np.ndarray] = dict(item for _, item in arrivals if isinstance(item, tuple))
    yield np.sum([moves[shard] for shard in sorted(moves)], axis=0)
