"""AdaBoost.MH: exact in one task, or on weighted samples when the rows do not fit one."""

from functools import partial

import numpy as np
from pyspark import Broadcast

from featboost_spark.kernels.block import LABEL, Block
from featboost_spark.kernels.boosting import StumpClassifier, boost, pair_weights
from featboost_spark.kernels.classifier import Classifier
from featboost_spark.stages.training.base import ClassifierStage
from featboost_spark.stages.training.examples import (
    ROW_BYTES,
    ROWS,
    VALUE_BYTES,
    Examples,
    in_order,
)

_WEIGHTS = "weights"
_PAIR_BYTES = 12
# Stumps chosen on one sample come to fit its accidents, and the sooner the smaller it is.
_ROWS_FOR_A_STUMP, _MOST_STUMPS_A_SAMPLE = 200, 50


class AdaBoostMH(ClassifierStage):
    """Stumps on one feature each, with a real-valued vote for every class."""

    def train(self, examples: Examples) -> Classifier:
        rounds, class_weights = self.settings.rounds, examples.class_weights

        def solve(block: Block, task: int) -> StumpClassifier:
            scores = np.zeros((len(block), len(class_weights)), np.float32)
            weights = pair_weights(scores, block[LABEL], class_weights)
            return boost(block[ROWS], block[LABEL], weights, rounds)

        if examples.shards_needed(_PAIR_BYTES) == 1:
            [stumps] = examples.in_tasks(solve, 1)
        else:
            stumps = _boost_on_samples(examples, rounds, self.random_seed)
        return stumps.among(examples.present)


def _boost_on_samples(examples: Examples, rounds: int, seed: int) -> StumpClassifier:
    """Weigh all rows, draw what fits a task in proportion, boost on that for a while; repeat."""
    sample_rows = int(examples.counts.sum()) // examples.shards_needed(_PAIR_BYTES)
    stride = int(np.clip(sample_rows // _ROWS_FOR_A_STUMP, 1, _MOST_STUMPS_A_SAMPLE))
    blocks = examples.blocks
    # A bound below a few rows' size would leave samples empty.
    room = max(examples.task_bytes, 64 * examples.size // int(examples.counts.sum()))
    stumps = StumpClassifier.empty(examples.width, examples.classes)
    for done in range(0, rounds, stride):
        shared = blocks.context.broadcast(stumps)
        weighed = blocks.add(partial(_weigh, shared, examples.class_weights), [_WEIGHTS])
        rate = room / weighed.reduce(_weighted_bytes)
        sample = weighed.rdd.map(partial(_draw, rate, (seed, done))).coalesce(1, shuffle=True)
        stumps = stumps.followed_by(
            sample.glom().map(partial(_boost_sample, min(stride, rounds - done))).collect()[0]
        )
        shared.destroy()
    return stumps


def _weigh(stumps: Broadcast, class_weights: np.ndarray, block: Block) -> dict[str, np.ndarray]:
    return {_WEIGHTS: pair_weights(stumps.value.scores(block[ROWS]), block[LABEL], class_weights)}


def _weighted_bytes(block: Block) -> float:
    other_bytes = ROW_BYTES + _PAIR_BYTES * block[_WEIGHTS].shape[1]
    sizes = VALUE_BYTES * (block[ROWS] != 0).getnnz(axis=1) + other_bytes
    return float(block[_WEIGHTS].sum(axis=1) @ sizes)


def _draw(rate: float, seed: tuple[int, int], block: Block) -> Block:
    chances = np.minimum(rate * block[_WEIGHTS].sum(axis=1), 1)
    drawn = np.random.default_rng([*seed, block.number]).random(len(block)) < chances
    sample = block.take(drawn)
    return sample.with_columns({_WEIGHTS: sample[_WEIGHTS] / chances[drawn, None]})


def _boost_sample(rounds: int, blocks: list[Block]) -> StumpClassifier:
    sample = in_order(blocks)
    blocks.clear()
    return boost(sample[ROWS], sample[LABEL], sample[_WEIGHTS], rounds)
