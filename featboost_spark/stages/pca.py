"""PCA of a sparse or dense vector column, centred and scaled without filling it."""

import operator
import os
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import ClassVar

import numpy as np
from pyspark import StorageLevel

from featboost_spark.errors import FeatBoostError
from featboost_spark.kernels import decomposition
from featboost_spark.kernels.block import Block, stack
from featboost_spark.kernels.decomposition import Spectrum
from featboost_spark.kernels.moments import Moments, Standardiser
from featboost_spark.kernels.projection import Projection
from featboost_spark.kernels.vectors import Matrix, as_dense
from featboost_spark.settings.pca import PcaSettings
from featboost_spark.stages.base import Stage, StageModel
from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.exchange import gather
from featboost_spark.stages.params import Configured
from featboost_spark.transport import cores

MAX_WEIGHTS = 200_000_000  # Columns times components: 800 MB of float32.
EXACT_WIDTH = 1024  # Up to here the covariance matrix is small, and the result is exact.
_REDUCER_BYTES = 32 << 20

Numbered = tuple[int, Matrix]


class _PcaParams(Configured):
    settings_class = PcaSettings
    reads: ClassVar = {"inputCol": "features"}
    writes: ClassVar = {"outputCol": "components"}


class PrincipalComponentsModel(_PcaParams, StageModel):
    step: Projection


class PrincipalComponents(_PcaParams, Stage):
    """Up to a number of components, or a share of the variance."""

    model_class = PrincipalComponentsModel

    def learn(self, pool: Blocks) -> StageModel:
        column, settings = self.column("inputCol"), self.settings
        data = pool.select(column).cache()
        try:
            moments = data.reduce(lambda block: Moments.of(block[column]))
            _check(moments, settings)
            standardiser = Standardiser.of(moments, settings.scale)
            squares, axes = _decompose(
                data, column, moments, standardiser, settings, self.random_seed
            )
        finally:
            data.release()
        variances = squares / (moments.rows - 1)
        total = moments.variances @ standardiser.scales**2 * moments.rows / (moments.rows - 1)
        count, reason = _how_many(variances / total, np.finfo(axes.dtype).eps, settings)
        axes = np.ascontiguousarray(axes[:, :count])
        step = Projection.of(axes, moments.means, standardiser.scales, variances[:count], total)
        findings = {
            "columns": moments.width,
            "components": count,
            "variance_share": min(float(variances[:count].sum() / total), 1.0),
            "total_variance": float(total),
            "decided_by": reason,
            "alpha": moments.cronbach_alpha(),
        }
        return self.model_class.of(self, step, findings)


def most_components(width: int) -> int:
    return MAX_WEIGHTS // max(width, 1)


def _check(moments: Moments, settings: PcaSettings) -> None:
    if not moments.variances.any():
        raise FeatBoostError(
            f"PCA needs rows that differ, but all {moments.rows:,} have the same features. "
            "Add other documents."
        )
    if min(settings.components, moments.rows, moments.width) > most_components(moments.width):
        raise FeatBoostError(
            f"{settings.components:,} components of {moments.width:,} columns pass the limit of "
            f"{MAX_WEIGHTS:,} weights. Set components to {most_components(moments.width):,} or "
            "fewer, or use fewer columns."
        )


def _how_many(shares: np.ndarray, precision: float, settings: PcaSettings) -> tuple[int, str]:
    """The number of components to keep, and what decided it."""
    rank = int((shares > 16 * precision * shares[0]).sum())
    if settings.variance:
        enough = int(np.searchsorted(np.cumsum(shares[:rank]), settings.variance)) + 1
        if enough <= rank:
            return enough, "variance"
    if rank < settings.components:
        return rank, "rank"
    return rank, "cap" if settings.variance else "count"


def _decompose(
    data: Blocks,
    column: str,
    moments: Moments,
    standardiser: Standardiser,
    settings: PcaSettings,
    seed: int,
) -> Spectrum:
    rows, means = moments.rows, standardiser.remaining_means
    if moments.width <= EXACT_WIDTH:

        def gram(block: Block) -> np.ndarray:
            matrix = standardiser.apply(block[column], np.float64)
            return as_dense(matrix.T @ matrix)

        scatter = data.reduce(gram) - rows * np.outer(means, means)
        return decomposition.leading_eigenvectors(scatter, settings.components)

    shared = data.context.broadcast(standardiser)
    data = data.add(lambda block: {column: shared.value.apply(block[column], np.float32)}, [])
    search = settings.components, settings.passes, seed
    if moments.values <= settings.slab_values:
        threads = min(cores(data.context), os.cpu_count() or 1)
        return decomposition.decompose_matrix(data.collect(column)[column], means, *search, threads)
    slabs = _Slabs(data, column, 2 * -(-moments.values // (2 * settings.slab_values)))
    try:
        return decomposition.decompose_product(slabs.gram_product, rows, means, *search)
    finally:
        slabs.rdd.unpersist()


class _Slabs:
    """The rows in a few large matrices, since each answers a product with a whole basis."""

    def __init__(self, data: Blocks, column: str, count: int) -> None:
        self.count = count = min(count, data.numbers)
        # A slab is a partition of blocks: as one record, the JVM would hold several copies of it.
        keyed = data.rdd.map(lambda block: (block.number, block[column]))
        self.rdd = keyed.partitionBy(count, int).persist(StorageLevel.MEMORY_AND_DISK)

    def gram_product(self, basis: np.ndarray) -> np.ndarray:
        """Executors sum the slabs' answers range by range, so the driver receives only one."""
        shared, width = self.rdd.context.broadcast(basis), len(basis)
        length = -(-width // -(-self.count * basis.nbytes // _REDUCER_BYTES))

        def multiply(slab: int, blocks: Iterable[Numbered]) -> Iterator[tuple[int, Numbered]]:
            if matrices := _in_order(blocks):
                answer = decomposition.gram_product(stack(matrices), shared.value)
                for part, first in enumerate(range(0, width, length)):
                    yield part, (slab, answer[first : first + length])

        answers = gather(self.rdd.mapPartitionsWithIndex(multiply), -(-width // length))
        sums = answers.mapValues(lambda parts: reduce(operator.add, _in_order(parts)))
        product = np.empty_like(basis)
        for part, total in sums.toLocalIterator(prefetchPartitions=True):
            product[part * length : (part + 1) * length] = total
        shared.destroy()
        return product


def _in_order(numbered: Iterable[Numbered]) -> list[Matrix]:
    return [matrix for _, matrix in sorted(numbered, key=operator.itemgetter(0))]
