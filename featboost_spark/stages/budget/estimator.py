"""A wide term matrix to a few named columns, by the plan that validation prefers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.block import HASH, LABEL, TRAIN, UNIT, UNLABELLED, Block
from featboost_spark.core.format import load_value, save_value
from featboost_spark.core.step import Link
from featboost_spark.core.vectors import as_dense, as_sparse
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.params import Configured
from featboost_spark.engine.stage import Stage, StageModel
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.location import Location
from featboost_spark.stages.budget.few_labels import (
    CommonTerms,
    fit_components,
    labels_are_few,
    with_guesses,
)
from featboost_spark.stages.budget.planning import LONG_TEXT_WEIGHT, Offer, Planner
from featboost_spark.stages.budget.plans import COMPONENTS, TERMS, Dense, Plan
from featboost_spark.stages.budget.settings import BudgetSettings
from featboost_spark.stages.budget.steps import BudgetedFeatures, ScaledColumns, TermComponents
from featboost_spark.stages.budget.trial_tasks import Validation
from featboost_spark.stages.budget.trials import ALL_ROWS

# In the space where labels are guessed.
_GUESS_COLUMN_WEIGHT, _SHORT_TEXT_WEIGHT = 1.3, 1.5


class _BudgetParams(Configured):
    settings_class = BudgetSettings
    reads: ClassVar = {"inputCol": "terms", "denseCols": []}
    learns_from: ClassVar = {"labelCol": "label", "guessCol": ""}
    writes: ClassVar = {"outputCol": "features"}


class BudgetSelectorModel(_BudgetParams, StageModel):
    """The chosen terms, then any components, then those of `denseCols` that were kept."""

    step: BudgetedFeatures
    guesses: tuple[np.ndarray, np.ndarray] | None = None  # Rows' hashes, and their guessed labels.
    # For each fold: its `terms`, its `guesses`, and the `units` that it held out.
    _folds: list[dict[str, Any]] | None = None
    _scored: dict[str, np.ndarray] | None = None

    def link(self) -> Link:
        """The step reads the dense columns only if validation kept them."""
        link = super().link()
        return replace(link, inputs=link.inputs[: 1 + len(self.step.dense_weights)])

    def training_rows(self, data: Blocks) -> Blocks:
        """What a classifier learns from: if the plan guesses labels, those rows too."""
        return data if self.guesses is None else with_guesses(data, *self.guesses)

    @property
    def held_out(self) -> Block | None:
        """The HASH, LABEL and SCORES of the rows that validated the plan, if they were kept."""
        return Block(0, TRAIN, self._scored) if self._scored else None

    def validation_splits(self, sample: Blocks) -> Iterator[Blocks]:
        """The fitted rows, once for each fold, with the features that the fold chose.

        Its held-out rows are the test rows, and the rows that it guessed are training rows.
        """
        link = self.link()
        for fold in self._folds or []:
            with sample.scoped() as rows:
                units = rows.cluster.share(fold["units"])
                rows = rows.apply(replace(link, step=replace(self.step, terms=fold["terms"])))
                rows = rows.hold_out(lambda block, units=units: np.isin(block[UNIT], units.value))  # type: ignore[misc]
                yield with_guesses(rows, *fold["guesses"]) if self.guesses else rows

    def save_state(self, folder: Location) -> None:
        """Write the step, and what was learned about the fitted rows, by their hashes."""
        save_value(self.guesses, folder / "guesses")
        save_value([self._folds, self._scored], folder / "validation")
        super().save_state(folder)

    def load_state(self, folder: Location, cluster: Cluster) -> Self:
        """Read what `save_state` wrote. Format 1 kept nothing of validation."""
        self.guesses = load_value(folder / "guesses")
        if (folder / "validation").exists():
            self._folds, self._scored = load_value(folder / "validation")
        return super().load_state(folder, cluster)

    def remember(self, plan: Plan, validation: Validation) -> None:
        """Keep what the folds learned under the chosen plan."""
        if plan.guesses:
            self.guesses = validation.fit(ALL_ROWS, plan).guesses
            self.findings["guessed_labels"] = len(self.guesses[0])
        fits = [validation.fit(fold, plan) for fold in validation.folds]
        self._folds = [
            {
                "terms": replace(plan.terms(fit.ranking), importance=None),
                "guesses": fit.guesses,
                "units": np.unique(fit.held[UNIT]),
            }
            for fit in fits
        ]
        scored = validation.scored_rows(plan)
        self._scored = scored.columns if scored else None


class BudgetSelector(_BudgetParams, Stage):
    """Chooses and scales terms by the labels, and adds components where labels are few.

    `denseCols` names vector columns with rows of length 1, such as `WordVectors` gives. They join
    the terms if validation shows a gain. `guessCol` names one that only helps to guess labels.
    Each task holds all the rows that this is fitted on, so fit it on a sample of a large corpus.
    """

    model_class = BudgetSelectorModel
    kinds: pa.ChunkedArray | None = None  # Of the input's columns, where a vocabulary gives them.
    widths: dict[str, int] | None = None  # Of denseCols, where known, which saves a pass.

    def learn(self, data: Blocks) -> StageModel:
        """Validate plans, and fit the best on all the rows."""
        settings, rows = self.settings, data.counts.rows
        wanted = min(settings.components, settings.max_features // 4)
        few = labels_are_few(rows[TRAIN], rows[UNLABELLED], data.target)
        with self._as_sample(data).scoped() as sample:
            if rows[TRAIN] and not (few and wanted):
                return self._validated(sample.of(TRAIN))
            common = CommonTerms(sample.cache(), self.kinds)
            components = fit_components(sample, common, wanted, self.random_seed)
            if not rows[TRAIN]:
                return self._unsupervised(sample, common, components)
            return self._validated(sample, components, common.first(None))

    def _as_sample(self, data: Blocks) -> Blocks:
        terms, label = self.column("inputCol"), self.column("labelCol")
        dense = [name for name in self.columns({"denseCols": [], "guessCol": ""}) if name]

        def columns(block: Block) -> dict[str, Any]:
            labels = block[label] if block.role == TRAIN else np.full(len(block), -1, np.int32)
            own = {name: as_dense(block[name]).astype(np.float32, copy=False) for name in dense}
            return own | {TERMS: as_sparse(block[terms], np.float32), LABEL: labels}

        return data.add(columns, [TERMS, LABEL]).select(TERMS, LABEL, HASH, UNIT, *dense)

    def _dense(self, sample: Blocks) -> list[Dense]:
        names = self.columns({"denseCols": []})
        weights = self.settings.dense_weights or [1.0] * len(names)
        if len(weights) != len(names):
            raise FeatBoostError("Give one of denseWeights for each of denseCols, or none.")
        widths = self.widths or {}
        if not widths.keys() >= set(names):
            widths = sample.reduce(lambda b: {n: b[n].shape[1] for n in names}, lambda one, _: one)
        return [Dense(name, widths[name], weights[at]) for at, name in enumerate(names)]

    def _for_guessing(self, dense: list[Dense]) -> list[Dense]:
        """The dense columns that join the components, whose weight is 1, to guess labels."""
        parts = dense if self.settings.trust_dense else []
        if name := self.column("guessCol"):
            parts = [Dense(name, 0, _GUESS_COLUMN_WEIGHT), *(p.times(0.5) for p in parts)]
        factor = LONG_TEXT_WEIGHT if self.settings.long_texts else _SHORT_TEXT_WEIGHT
        return [part.times(factor) for part in parts]

    def _require_room(self, dense_width: int) -> None:
        if dense_width >= self.settings.max_features:
            raise FeatBoostError(
                f"{dense_width:,} dense columns leave no room for terms. Raise maxFeatures."
            )

    def _unsupervised(
        self, sample: Blocks, common: CommonTerms, components: TermComponents | None
    ) -> StageModel:
        dense = self._dense(sample)
        dense_width = sum(part.width for part in dense)
        self._require_room(dense_width + _count(components))
        width = min(
            self.settings.base_width or self.settings.max_features, self.settings.max_features
        )
        terms = common.first(max(width - dense_width - _count(components), 1))
        step = BudgetedFeatures(terms, components, dense_weights=[part.weight for part in dense])
        return self.model_class.of(self, step, _counts(step, dense_width))

    def _validated(
        self,
        sample: Blocks,
        components: TermComponents | None = None,
        words: ScaledColumns | None = None,
    ) -> StageModel:
        settings, classes = self.settings, len(sample.target)
        dense = self._dense(sample)
        self._require_room(sum(part.width for part in dense) + _count(components))
        if components:
            sample = sample.apply(Link(components, (TERMS,), (COMPONENTS,)))
        is_word = None if self.kinds is None else np.asarray(pc.equal(self.kinds, "word"))
        validation = Validation(sample, is_word, settings.cost, self.random_seed)
        guessing = bool(components) and settings.guess_labels and classes > 1
        if guessing and words:
            validation.guess(words, self._for_guessing(dense))
        # A plan of words alone must still find enough of them in the ranking.
        validation.learn(
            settings.max_features if is_word is None or settings.long_texts else len(is_word)
        )

        offered = Dense(COMPONENTS, _count(components), 1) if components else None
        mixed = is_word is not None and bool(is_word.any() and not is_word.all())
        planner = Planner(
            settings, sample.counts, sample.target.several, Offer(dense, offered, guessing, mixed)
        )
        plan, evidence = planner.choose(validation, self.random_seed)

        terms = plan.terms(validation.fit(ALL_ROWS, plan).ranking)
        if not len(terms.columns):
            raise FeatBoostError("No labelled document holds a term. Check the text column.")
        weights = {part.name: part.weight for part in plan.dense}
        weight = weights.pop(COMPONENTS, 0.0)
        step = BudgetedFeatures(terms, components if weight else None, weight, [*weights.values()])
        findings = _counts(step, plan.dense_width - _count(step.components))
        findings |= {"class_weight_power": plan.class_weight_power} | evidence
        model = BudgetSelectorModel.of(self, step, findings)
        model.remember(plan, validation)
        return model


def _counts(step: BudgetedFeatures, dense_width: int) -> dict[str, Any]:
    return {
        "terms": len(step.terms.columns),
        "components": _count(step.components),
        "dense_columns": dense_width,
    }


def _count(components: TermComponents | None) -> int:
    return len(components.projection.offsets) if components else 0
