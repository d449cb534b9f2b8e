"""Selection of a vector column's features by genetic search."""

import json
from typing import Any, ClassVar

import numpy as np

from featboost_spark.core.block import TRAIN
from featboost_spark.core.keep_columns import KeepColumns
from featboost_spark.core.moments import Moments
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.params import Configured
from featboost_spark.engine.stage import Stage, StageModel
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.genetic.estimator_fitness import EstimatorFitness, FitnessEvaluator
from featboost_spark.stages.genetic.fitness import (
    estimator_fitness,
    least_squares_fitness,
    on_executors,
)
from featboost_spark.stages.genetic.least_squares import LeastSquaresFitness
from featboost_spark.stages.genetic.search import search, size_limit
from featboost_spark.stages.genetic.settings import GeneticSettings


class _GeneticParams(Configured):
    settings_class = GeneticSettings
    reads: ClassVar = {"inputCol": "features"}
    learns_from: ClassVar = {"labelCol": "label"}
    writes: ClassVar = {"outputCol": "selected"}


class GeneticSelectorModel(_GeneticParams, StageModel):
    """Keeps the columns that the search chose."""

    step: KeepColumns

    @property
    def selectedFeatures(self) -> list[int]:
        """The kept columns' positions in the input, ascending."""
        return self.step.columns.tolist()

    def write(self) -> Any:
        # The mask is all that a model needs, so objects are saved as their descriptions.
        described = self.settings.model_dump(mode="json", include={"estimator", "scoring"})
        return StageModel.write(self.copy().setParams(**described))


class GeneticSelector(_GeneticParams, Stage):
    """Keeps the columns whose cross-validated error, with a charge for their number, is least."""

    model_class = GeneticSelectorModel

    def learn(self, data: Blocks) -> StageModel:
        column, settings, seed = self.column("inputCol"), self.settings, self.random_seed
        evaluator = None if settings.estimator is None else FitnessEvaluator.of(settings, seed)
        rows = data.of(TRAIN)
        if np.count_nonzero(rows.counts.class_counts) < 2:
            raise FeatBoostError("Selection needs labelled rows of at least two classes.")
        moments = rows.reduce(lambda block: Moments.of(block[column]))
        width = moments.width
        fitness: EstimatorFitness | LeastSquaresFitness
        if evaluator:
            fitness = estimator_fitness(rows, column, settings, evaluator)
        else:
            fitness = least_squares_fitness(rows, column, moments, settings)
        rankings = []
        if settings.start == "ranked":
            limit = size_limit(width, settings)
            rankings = fitness.scatter(moments).rankings(limit, settings.ridge)
        with on_executors(data.cluster, fitness) as evaluate:
            outcome = search(evaluate, width, rankings, settings, seed)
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
