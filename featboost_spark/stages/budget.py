"""A wide term matrix to a few named columns, by the plan that validation prefers."""

from contextlib import ExitStack
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from pyspark import SparkContext

from featboost_spark.errors import FeatBoostError
from featboost_spark.kernels.block import HASH, KEY, LABEL, TRAIN, UNIT, UNLABELLED, Block
from featboost_spark.kernels.budget import BudgetedFeatures, TermComponents
from featboost_spark.kernels.key_table import KeyTable
from featboost_spark.kernels.steps import Link
from featboost_spark.kernels.trials import ALL_ROWS, COMPONENTS, SMOOTHED, TERMS
from featboost_spark.kernels.vectors import as_sparse
from featboost_spark.output.steps import load_value, save_value
from featboost_spark.settings.auto import BudgetSettings
from featboost_spark.stages.base import Stage, StageModel, apply_link
from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.few_labels import GUESS, CommonTerms, fit_components, smoothed
from featboost_spark.stages.params import Configured
from featboost_spark.stages.planning import Planner
from featboost_spark.stages.validation import Validation
from featboost_spark.storage import Location

FEW_LABELS = 5000  # Up to here, unlabelled rows can help if they are at least as many.


class _BudgetParams(Configured):
    settings_class = BudgetSettings
    reads: ClassVar = {"inputCol": "terms"}
    learns_from: ClassVar = {"labelCol": "label"}
    writes: ClassVar = {"outputCol": "features"}


class BudgetSelectorModel(_BudgetParams, StageModel):
    step: BudgetedFeatures
    guesses: tuple[np.ndarray, np.ndarray] | None = None  # Rows' hashes, and their guessed labels.

    def add_guesses(self, data: Blocks) -> Blocks:
        """The blocks with GUESS, if the plan guesses labels."""
        if self.guesses is None:
            return data
        shared = data.context.broadcast(self.guesses)

        def look_up(block: Block) -> dict[str, np.ndarray]:
            hashes, labels = shared.value
            table = KeyTable(hashes)
            return {GUESS: np.append(labels[table.firsts], np.int32(-1))[table.find(block[HASH])]}

        return data.add(look_up, [GUESS])

    def save_state(self, folder: Location) -> None:
        save_value(self.guesses, folder / "guesses")
        super().save_state(folder)

    def load_state(self, folder: Location, context: SparkContext) -> Self:
        self.guesses = load_value(folder / "guesses")
        return super().load_state(folder, context)


class BudgetSelector(_BudgetParams, Stage):
    """Chooses and scales terms by the labels, and adds components where labels are few.

    Each task holds all the rows that this is fitted on, so fit it on a sample of a large corpus.
    """

    model_class = BudgetSelectorModel
    kinds: pa.ChunkedArray | None = None  # Of the input's columns, where a vocabulary gives them.

    def learn(self, pool: Blocks) -> StageModel:
        settings, seed, rows = self.settings, self.random_seed, pool.census.rows
        sample = _as_sample(pool, self.column("inputCol"), self.column("labelCol"))
        wanted = min(settings.components, settings.max_features // 4)
        if rows[TRAIN] > min(FEW_LABELS, rows[UNLABELLED]) or (rows[TRAIN] and not wanted):
            return self._validated(sample.of(TRAIN), rows[TRAIN], None)
        with ExitStack() as cached:
            cached.callback(sample.cache().release)
            common = CommonTerms(sample, self.kinds)
            components = fit_components(sample, common, wanted, seed) if wanted else None
            if not rows[TRAIN]:
                terms = common.first(settings.max_features - _count(components))
                findings = {"terms": len(terms.columns), "components": _count(components)}
                return self.model_class.of(self, BudgetedFeatures(terms, components), findings)
            if components:
                sample = apply_link(Link(components, (TERMS,), (COMPONENTS,)), sample)
            if components and settings.guess_labels and pool.classes > 1:
                cached.callback(sample.cache().release)
                sample, candidates = smoothed(sample, common, seed)
                cached.callback(candidates.unpersist)
            return self._validated(sample, rows[TRAIN], components)

    def _validated(
        self, sample: Blocks, labelled: int, components: TermComponents | None
    ) -> StageModel:
        settings, seed = self.settings, self.random_seed
        planner = Planner(settings, _count(components), SMOOTHED in sample.columns)
        validation = Validation(sample, labelled, planner.plans, settings.cost, seed)
        plan, evidence = planner.choose(validation, seed)
        lesson = validation.lessons[ALL_ROWS, plan.guesses]
        terms = plan.terms(lesson.ranking)
        if not len(terms.columns):
            raise FeatBoostError("No labelled document holds a term. Check the text column.")
        findings = {"terms": len(terms.columns), "components": plan.components}
        step = BudgetedFeatures(terms, components if plan.components else None)
        model = BudgetSelectorModel.of(
            self, step, findings | {"class_weight_power": plan.class_weight_power} | evidence
        )
        if plan.guesses:
            model.guesses = lesson.guesses
            model.findings["guessed_labels"] = len(lesson.guesses[0])
        return model


def _as_sample(pool: Blocks, terms: str, label: str) -> Blocks:
    def columns(block: Block) -> dict[str, Any]:
        labels = block[label] if block.role == TRAIN else np.full(len(block), -1, np.int32)
        return {TERMS: as_sparse(block[terms], np.float32), LABEL: labels}

    return pool.add(columns, [TERMS, LABEL]).select(TERMS, LABEL, HASH, UNIT, KEY)


def _count(components: TermComponents | None) -> int:
    return len(components.projection.offsets) if components else 0
