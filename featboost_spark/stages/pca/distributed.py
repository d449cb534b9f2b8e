"""The decomposition of distributed rows: exact, on the driver, or by products on executors."""

import operator
import os
from collections.abc import Iterable, Iterator
from functools import reduce

import numpy as np

from featboost_spark.core.block import Block, stack
from featboost_spark.core.moments import Moments, Standardiser
from featboost_spark.core.vectors import Matrix, as_dense
from featboost_spark.engine.blocks import Blocks
from featboost_spark.stages.pca import decomposition, products
from featboost_spark.stages.pca.decomposition import Spectrum
from featboost_spark.stages.pca.settings import PcaSettings

EXACT_WIDTH = 1024  # Up to here the covariance matrix is small, and the result is exact.


_REDUCER_BYTES = 32 << 20


Numbered = tuple[int, Matrix]


def decompose_blocks(
    data: Blocks,
    column: str,
    moments: Moments,
    standardiser: Standardiser,
    settings: PcaSettings,
    seed: int,
) -> Spectrum:
    """The leading eigenvalues and eigenvectors of the standardised column's scatter."""
    rows, means = moments.rows, standardiser.remaining_means
    if moments.width <= EXACT_WIDTH:

        def gram(block: Block) -> np.ndarray:
            matrix = standardiser.apply(block[column], np.float64)
            return as_dense(matrix.T @ matrix)

        scatter = data.reduce(gram) - rows * np.outer(means, means)
        return decomposition.leading_eigenvectors(scatter, settings.components)

    shared = data.cluster.share(standardiser)
    data = data.add(lambda block: {column: shared.value.apply(block[column], np.float32)}, [])
    search = settings.components, settings.passes, seed
    if moments.values <= settings.slab_values:
        threads = min(data.cluster.cores, os.cpu_count() or 1)
        return decomposition.decompose_matrix(data.collect(column)[column], means, *search, threads)
    slabs = _Slabs(data, column, 2 * -(-moments.values // (2 * settings.slab_values)))
    try:
        return decomposition.decompose_product(slabs.gram_product, rows, means, *search)
    finally:
        slabs.dataset.release()


class _Slabs:
    """The rows in a few large matrices, since each answers a product with a whole basis."""

    def __init__(self, data: Blocks, column: str, count: int) -> None:
        self.count = count = min(count, data.numbers)
        # A slab is a partition of blocks: as one record, the JVM would hold several copies of it.
        keyed = data.dataset.map(lambda block: (block.number, block[column]))
        self.dataset = keyed.shuffle(count).cache()

    def gram_product(self, basis: np.ndarray) -> np.ndarray:
        """Executors sum the slabs' answers range by range, so the driver receives only one."""
        shared, width = self.dataset.cluster.share(basis), len(basis)
        length = -(-width // -(-self.count * basis.nbytes // _REDUCER_BYTES))

        def multiply(slab: int, blocks: Iterable[Numbered]) -> Iterator[tuple[int, Numbered]]:
            if matrices := _in_order(blocks):
                answer = products.gram_product(stack(matrices), shared.value)
                for part, first in enumerate(range(0, width, length)):
                    yield part, (slab, answer[first : first + length])

        answers = self.dataset.map_partitions(multiply).group(-(-width // length))
        sums = answers.map(lambda group: (group[0], reduce(operator.add, _in_order(group[1]))))
        product = np.empty_like(basis)
        for part, total in sums.iterate():
            product[part * length : (part + 1) * length] = total
        shared.release()
        return product


def _in_order(numbered: Iterable[Numbered]) -> list[Matrix]:
    return [matrix for _, matrix in sorted(numbered, key=operator.itemgetter(0))]
