"""PCA of a sparse or dense vector column, centred and scaled without filling it."""

from typing import ClassVar

import numpy as np

from featboost_spark.core.moments import Moments, Standardiser
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.params import Configured
from featboost_spark.engine.stage import Stage, StageModel
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.pca.distributed import decompose_blocks
from featboost_spark.stages.pca.settings import PcaSettings
from featboost_spark.stages.pca.steps import Projection

MAX_WEIGHTS = 200_000_000  # Columns times components: 800 MB of float32.


class _PcaParams(Configured):
    settings_class = PcaSettings
    reads: ClassVar = {"inputCol": "features"}
    writes: ClassVar = {"outputCol": "components"}


class PrincipalComponentsModel(_PcaParams, StageModel):
    """Adds each row's scores on the components, as a dense vector."""

    step: Projection


class PrincipalComponents(_PcaParams, Stage):
    """Up to a number of components, or a share of the variance."""

    model_class = PrincipalComponentsModel

    def learn(self, data: Blocks) -> StageModel:
        column, settings = self.column("inputCol"), self.settings
        data = data.select(column).cache()
        try:
            moments = data.reduce(lambda block: Moments.of(block[column]))
            _check(moments, settings)
            standardiser = Standardiser.of(moments, settings.scale)
            squares, axes = decompose_blocks(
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
    """The most components that a matrix of `width` columns may get."""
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
