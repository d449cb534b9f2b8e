"""Linear SVMs across shards, by consensus ADMM (Boyd et al., 2011) in its dual form.

With z the agreed weights and X'a what a shard's dual variables add up to, the shard's next
problem starts from 2z - (the z before) whatever its own history. So a shard keeps only its dual
variables, and it sends only how far it moved from that common start.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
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


class _ShardResult(NamedTuple):
    shard: int
    dual: sparse.csr_matrix  # [the shard's rows, outputs]
    move: np.ndarray  # [features + 1, outputs]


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
        advance = partial(_advance, descend, shared, stiffness, number)
        results = inputs.map_partitions(advance).cache(disk_only=True)
        total += _summed_moves(results, shards)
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
    stiffness: float,
    number: int,
    shard: int,
    inputs: Iterable[tuple[list[Block], sparse.csr_matrix | None]],
) -> Iterator[_ShardResult]:
    [(pieces, kept)] = inputs
    block = in_order(pieces)
    pieces.clear()
    shape = len(block), start.value.shape[1]
    dual = np.zeros(shape, np.float32) if kept is None else kept.toarray()
    move = descend(block, stiffness, number, start.value, dual, _PASSES)
    move -= start.value
    yield _ShardResult(shard, sparse.csr_matrix(dual), move)


def _summed_moves(results: Dataset[_ShardResult], shards: int) -> np.ndarray:
    """Each executor sums one slice of the weights, so that the driver receives only the total."""

    def slices(result: _ShardResult) -> Iterator[tuple[int, tuple[int, np.ndarray]]]:
        for place, part in enumerate(np.array_split(result.move, shards)):
            yield place, (result.shard, part)

    def total(group: tuple[int, list[tuple[int, np.ndarray]]]) -> np.ndarray:
        parts = dict(group[1])
        return np.sum([parts[shard] for shard in sorted(parts)], axis=0)

    return np.concatenate(results.flat_map(slices).group(shards).map(total).collect())
