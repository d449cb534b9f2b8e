"""Selection of a vector column's features by genetic search."""

import json
from typing import Any, ClassVar

import numpy as np

from featboost_spark.errors import FeatBoostError
from featboost_spark.kernels import genetic
from featboost_spark.kernels.block import TRAIN
from featboost_spark.kernels.estimator_fitness import EstimatorFitness, Judge
from featboost_spark.kernels.least_squares import LeastSquaresFitness
from featboost_spark.kernels.moments import Moments
from featboost_spark.kernels.selection import KeepColumns
from featboost_spark.settings.genetic import GeneticSettings
from featboost_spark.stages.base import Stage, StageModel
from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.fitness import estimator_fitness, least_squares_fitness, on_executors
from featboost_spark.stages.params import Configured


class _GeneticParams(Configured):
    settings_class = GeneticSettings
    reads: ClassVar = {"inputCol": "features"}
    learns_from: ClassVar = {"labelCol": "label"}
    writes: ClassVar = {"outputCol": "selected"}


class GeneticSelectorModel(_GeneticParams, StageModel):
    step: KeepColumns

    @property
    def selectedFeatures(self) -> list[int]:
        return self.step.columns.tolist()

    def write(self) -> Any:
        # The mask is all that a model needs, so objects are saved as their descriptions.
        described = self.settings.model_dump(mode="json", include={"estimator", "scoring"})
        return StageModel.write(self.copy().setParams(**described))


class GeneticSelector(_GeneticParams, Stage):
    """Keeps the columns whose cross-validated error, with a charge for their number, is least."""

    model_class = GeneticSelectorModel

    def learn(self, pool: Blocks) -> StageModel:
        column, settings, seed = self.column("inputCol"), self.settings, self.random_seed
        judge = None if settings.estimator is None else Judge.of(settings, seed)
        rows = pool.of(TRAIN)
        if np.count_nonzero(rows.census.class_counts) < 2:
            raise FeatBoostError("Selection needs labelled rows of at least two classes.")
        moments = rows.reduce(lambda block: Moments.of(block[column]))
        width = moments.width
        fitness: EstimatorFitness | LeastSquaresFitness
        if judge:
            fitness = estimator_fitness(rows, column, settings, judge)
        else:
            fitness = least_squares_fitness(rows, column, moments, settings)
        rankings = []
        if settings.start == "ranked":
            limit = genetic.size_limit(width, settings)
            rankings = fitness.scatter(moments).rankings(limit, settings.ridge)
        with on_executors(pool.context, fitness) as evaluate:
            outcome = genetic.search(evaluate, width, rankings, settings, seed)
        kept = np.flatnonzero(outcome.mask)
        findings = {
            "columns": width,
            "kept": len(kept),
            "reduction": 1 - len(kept) / width,
            "error": outcome.error,
            "evaluations": outcome.evaluations,
            "history": outcome.history,
        }
        return self.model_class.of(self, KeepColumns(kept, width), findings)

    def write(self) -> Any:
        try:
            json.dumps(self.settings.model_dump())
        except TypeError:
            raise FeatBoostError(
                "A selector that holds Python objects cannot be saved before it is fitted. "
                "Give estimator as an import path, and scoring by name."
            ) from None
        return super().write()
