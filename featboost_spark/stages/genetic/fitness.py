"""What a mask's fitness needs, gathered from the rows once, and its evaluation as Spark tasks."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce

import numpy as np

from featboost_spark.core.block import LABEL, UNIT, Block, byte_size, in_order
from featboost_spark.core.moments import Moments
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.genetic.estimator_fitness import EstimatorFitness, FitnessEvaluator
from featboost_spark.stages.genetic.least_squares import LeastSquaresFitness, Sums
from featboost_spark.stages.genetic.search import Fitness
from featboost_spark.stages.genetic.settings import GeneticSettings
from featboost_spark.validation.folds import Folds

MAX_SUMS_BYTES = 512 << 20
_SHARD_BYTES = 128 << 20


def least_squares_fitness(
    rows: Blocks, column: str, moments: Moments, settings: GeneticSettings
) -> LeastSquaresFitness:
    """One pass. Rows travel to their fold, since a block's sums for every fold outweigh it."""
    classes, means = len(rows.target), moments.means
    # The last part holds the rows that are never held out: by time, the earlier ones.
    validation, folds = Folds(settings.folds, is_inner=True), settings.folds + 1
    needed = folds * Sums.byte_size(moments.width, classes)
    if needed > MAX_SUMS_BYTES:
        raise FeatBoostError(
            f"The least-squares fitness needs {needed >> 20:,} MB for {moments.width:,} columns "
            f"in {settings.folds} folds, over its limit of {MAX_SUMS_BYTES >> 20} MB. Use fewer "
            "columns (PCA gives them) or folds, or name an estimator."
        )
    shards = -(-8 * moments.values // (settings.folds * _SHARD_BYTES))

    def scatter(block: Block) -> Iterator[tuple[int, Block]]:
        for fold, part in block.select(column, LABEL).split(validation.numbers(block)):
            yield block.number % shards * folds + fold, part

    def sums_of(group: tuple[int, list[Block]]) -> tuple[int, Sums]:
        shard = in_order(group[1])
        return group[0], Sums.of(shard[column], shard[LABEL], classes, means)

    def total(group: tuple[int, list[tuple[int, Sums]]]) -> tuple[int, Sums]:
        return group[0], reduce(operator.add, dict(sorted(group[1])).values())

    sums = rows.dataset.flat_map(scatter).group(shards * folds).map(sums_of)
    if shards > 1:
        sums = sums.map(lambda pair: (pair[0] % folds, pair)).group(folds).map(total)
    by_fold = dict(sums.collect())
    _require_folds(len(by_fold))
    always = by_fold.pop(settings.folds, None)
    return LeastSquaresFitness.of(list(by_fold.values()), settings.ridge, always)


def estimator_fitness(
    rows: Blocks, column: str, settings: GeneticSettings, evaluator: FitnessEvaluator
) -> EstimatorFitness:
    """The fitness over all training rows, which are collected if they are within the limit."""
    targets = 8 * rows.count() * len(rows.target)
    needed = rows.reduce(lambda block: byte_size(block[column])) + targets
    if needed > settings.max_data_mb << 20:
        raise FeatBoostError(
            f"An estimator as the fitness needs all {rows.count():,} training rows on every "
            f"executor: {needed / 2**20:,.0f} MB, over max_data_mb={settings.max_data_mb}. Raise "
            "that if the executors have room, or use the least-squares fitness."
        )
    whole = rows.collect(column, LABEL, UNIT)
    folds = Folds(settings.folds, is_inner=True).numbers(whole)
    _require_folds(len(np.unique(folds)))
    folds[folds == settings.folds] = -1  # To scikit-learn, these rows are never held out.
    return EstimatorFitness(evaluator, whole[column], whole[LABEL], len(rows.target), folds)


@contextmanager
def on_executors(
    cluster: Cluster, fitness: LeastSquaresFitness | EstimatorFitness
) -> Iterator[Fitness]:
    """The fitness reaches each worker once; after that a round carries only masks and errors."""
    shared = cluster.share(fitness)

    def evaluate(masks: np.ndarray) -> np.ndarray:
        # Every n-th mask goes to one task, since neighbours are of like size and cost.
        tasks = min(cluster.cores, len(masks))
        batches = Dataset.of(cluster, [masks[first::tasks] for first in range(tasks)])
        answers = batches.map(lambda batch: [shared.value.error(mask) for mask in batch]).collect()
        errors = np.empty(len(masks))
        for first, answer in enumerate(answers):
            errors[first::tasks] = answer
        return errors

    try:
        yield evaluate
    finally:
        shared.release()


def _require_folds(filled: int) -> None:
    if filled < 2:
        raise FeatBoostError(
            "Selection cannot be cross-validated: all labelled rows fall in one fold. "
            "Label more documents, or more groups."
        )
