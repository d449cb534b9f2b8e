"""What a mask's fitness needs, gathered from the rows once, and its evaluation as Spark tasks."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce

import numpy as np
from pyspark import SparkContext

from featboost_spark.errors import FeatBoostError
from featboost_spark.kernels.block import LABEL, UNIT, Block, byte_size
from featboost_spark.kernels.estimator_fitness import EstimatorFitness, Judge
from featboost_spark.kernels.genetic import Fitness
from featboost_spark.kernels.hashing import fold_numbers
from featboost_spark.kernels.least_squares import LeastSquaresFitness, Sums
from featboost_spark.kernels.moments import Moments
from featboost_spark.settings.genetic import GeneticSettings
from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.exchange import gather, in_order
from featboost_spark.transport import cores

MAX_SUMS_BYTES = 512 << 20
_SHARD_BYTES = 128 << 20


def least_squares_fitness(
    rows: Blocks, column: str, moments: Moments, settings: GeneticSettings
) -> LeastSquaresFitness:
    """One pass. Rows travel to their fold, since a block's sums for every fold outweigh it."""
    folds, classes, means = settings.folds, rows.classes, moments.means
    needed = (folds + 1) * Sums.byte_size(moments.width, classes)
    if needed > MAX_SUMS_BYTES:
        raise FeatBoostError(
            f"The least-squares fitness needs {needed >> 20:,} MB for {moments.width:,} columns "
            f"in {folds} folds, over its limit of {MAX_SUMS_BYTES >> 20} MB. Use fewer columns "
            "(PCA gives them) or folds, or name an estimator."
        )
    shards = -(-8 * moments.values // (folds * _SHARD_BYTES))

    def scatter(block: Block) -> Iterator[tuple[int, Block]]:
        for fold, part in block.select(column, LABEL).split(fold_numbers(block[UNIT], folds)):
            yield block.number % shards * folds + fold, part

    def sums_of(parts: list[Block]) -> Sums:
        shard = in_order(parts)
        return Sums.of(shard[column], shard[LABEL], classes, means)

    def total(numbered: list[tuple[int, Sums]]) -> Sums:
        return reduce(operator.add, dict(sorted(numbered)).values())

    sums = gather(rows.rdd.flatMap(scatter), shards * folds).mapValues(sums_of)
    if shards > 1:
        sums = gather(sums.map(lambda pair: (pair[0] % folds, pair)), folds).mapValues(total)
    by_fold = sums.values().collect()
    _require_folds(len(by_fold))
    return LeastSquaresFitness.of(by_fold, settings.ridge)


def estimator_fitness(
    rows: Blocks, column: str, settings: GeneticSettings, judge: Judge
) -> EstimatorFitness:
    targets = 8 * rows.count() * rows.classes
    needed = rows.reduce(lambda block: byte_size(block[column])) + targets
    if needed > settings.max_data_mb << 20:
        raise FeatBoostError(
            f"An estimator as the fitness needs all {rows.count():,} training rows on every "
            f"executor: {needed / 2**20:,.0f} MB, over max_data_mb={settings.max_data_mb}. Raise "
            "that if the executors have room, or use the least-squares fitness."
        )
    whole = rows.collect(column, LABEL, UNIT)
    folds = fold_numbers(whole[UNIT], settings.folds)
    _require_folds(len(np.unique(folds)))
    return EstimatorFitness(judge, whole[column], whole[LABEL], rows.classes, folds)


@contextmanager
def on_executors(
    context: SparkContext, fitness: LeastSquaresFitness | EstimatorFitness
) -> Iterator[Fitness]:
    """The fitness reaches each worker once; after that a round carries only masks and errors."""
    shared = context.broadcast(fitness)

    def evaluate(masks: np.ndarray) -> np.ndarray:
        # Dealt like cards, since neighbours are of like size and cost.
        tasks = min(cores(context), len(masks))
        hands = context.parallelize([masks[first::tasks] for first in range(tasks)], tasks)
        answers = hands.map(lambda hand: [shared.value.error(mask) for mask in hand]).collect()
        errors = np.empty(len(masks))
        for first, answer in enumerate(answers):
            errors[first::tasks] = answer
        return errors

    try:
        yield evaluate
    finally:
        shared.destroy()


def _require_folds(filled: int) -> None:
    if filled < 2:
        raise FeatBoostError(
            "Selection cannot be cross-validated: all labelled rows fall in one fold. "
            "Label more documents, or more groups."
        )
