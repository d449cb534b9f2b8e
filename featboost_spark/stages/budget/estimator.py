"""A wide term matrix to a few named columns, by the plan that validation prefers."""

from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from featboost_spark.core.block import HASH, KEY, LABEL, TRAIN, UNIT, UNLABELLED, Block
from featboost_spark.core.format import load_value, save_value
from featboost_spark.core.step import Link
from featboost_spark.core.vectors import as_sparse
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.params import Configured
from featboost_spark.engine.stage import Stage, StageModel
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.location import Location
from featboost_spark.stages.budget.few_labels import (
    CommonTerms,
    fit_components,
    smoothed,
    with_guesses,
)
from featboost_spark.stages.budget.planning import Planner
from featboost_spark.stages.budget.settings import BudgetSettings
from featboost_spark.stages.budget.steps import BudgetedFeatures, TermComponents
from featboost_spark.stages.budget.trial_tasks import Validation
from featboost_spark.stages.budget.trials import ALL_ROWS, COMPONENTS, SMOOTHED, TERMS

FEW_LABELS = 5000  # Up to here, unlabelled rows can help if they are at least as many.


class _BudgetParams(Configured):
    settings_class = BudgetSettings
    reads: ClassVar = {"inputCol": "terms"}
    learns_from: ClassVar = {"labelCol": "label"}
    writes: ClassVar = {"outputCol": "features"}


class BudgetSelectorModel(_BudgetParams, StageModel):
    step: BudgetedFeatures
    guesses: tuple[np.ndarray, np.ndarray] | None = None  # Rows' hashes, and their guessed labels.

    def training_rows(self, data: Blocks) -> Blocks:
        """What a classifier learns from: if the plan guesses labels, those rows too."""
        return data if self.guesses is None else with_guesses(data, *self.guesses)

    def save_state(self, folder: Location) -> None:
        save_value(self.guesses, folder / "guesses")
        super().save_state(folder)

    def load_state(self, folder: Location, cluster: Cluster) -> Self:
        self.guesses = load_value(folder / "guesses")
        return super().load_state(folder, cluster)


class BudgetSelector(_BudgetParams, Stage):
    """Chooses and scales terms by the labels, and adds components where labels are few.

    Each task holds all the rows that this is fitted on, so fit it on a sample of a large corpus.
    """

    model_class = BudgetSelectorModel
    kinds: pa.ChunkedArray | None = None  # Of the input's columns, where a vocabulary gives them.

    def learn(self, data: Blocks) -> StageModel:
        settings, seed, rows = self.settings, self.random_seed, data.counts.rows
        sample = _as_sample(data, self.column("inputCol"), self.column("labelCol"))
        wanted = min(settings.components, settings.max_features // 4)
        if rows[TRAIN] > min(FEW_LABELS, rows[UNLABELLED]) or (rows[TRAIN] and not wanted):
            return self._validated(sample.of(TRAIN), rows[TRAIN], None)
        with sample.scoped() as sample:
            sample.cache()
            common = CommonTerms(sample, self.kinds)
            components = fit_components(sample, common, wanted, seed) if wanted else None
            if not rows[TRAIN]:
                terms = common.first(settings.max_features - _count(components))
                findings = {"terms": len(terms.columns), "components": _count(components)}
                return self.model_class.of(self, BudgetedFeatures(terms, components), findings)
            if components:
                sample = sample.apply(Link(components, (TERMS,), (COMPONENTS,)))
            if components and settings.guess_labels and len(data.target) > 1:
                sample = smoothed(sample.cache(), common, seed)
            return self._validated(sample, rows[TRAIN], components)

    def _validated(
        self, sample: Blocks, labelled: int, components: TermComponents | None
    ) -> StageModel:
        settings, seed = self.settings, self.random_seed
        planner = Planner(settings, _count(components), SMOOTHED in sample.columns)
        validation = Validation(sample, labelled, planner.plans, settings.cost, seed)
        plan, evidence = planner.choose(validation, seed)
        fit = validation.fits[ALL_ROWS, plan.guesses]
        terms = plan.terms(fit.ranking)
        if not len(terms.columns):
            raise FeatBoostError("No labelled document holds a term. Check the text column.")
        findings = {"terms": len(terms.columns), "components": plan.components}
        step = BudgetedFeatures(terms, components if plan.components else None)
        model = BudgetSelectorModel.of(
            self, step, findings | {"class_weight_power": plan.class_weight_power} | evidence
        )
        if plan.guesses:
            model.guesses = fit.guesses
            model.findings["guessed_labels"] = len(fit.guesses[0])
        return model


def _as_sample(data: Blocks, terms: str, label: str) -> Blocks:
    def columns(block: Block) -> dict[str, Any]:
        labels = block[label] if block.role == TRAIN else np.full(len(block), -1, np.int32)
        return {TERMS: as_sparse(block[terms], np.float32), LABEL: labels}

    return data.add(columns, [TERMS, LABEL]).select(TERMS, LABEL, HASH, UNIT, KEY)


def _count(components: TermComponents | None) -> int:
    return len(components.projection.offsets) if components else 0
