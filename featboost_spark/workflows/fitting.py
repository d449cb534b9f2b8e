"""Fitting a whole recipe with its classifier. `run`, `FeatBoost` and the experiments share this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from featboost_spark.core.block import TRAIN, Block, Column
from featboost_spark.core.model import PREDICTION, SCORES, Model
from featboost_spark.core.step import Link
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.dataset import Dataset
from featboost_spark.recipes.building import build_features
from featboost_spark.recipes.context import FitContext, FittedFeatures
from featboost_spark.recipes.settings import Recipe
from featboost_spark.recipes.side_columns import build_with_columns
from featboost_spark.stages.calibration.calibrating import (
    OPENING_LINK,
    calibrate,
    score_held_out,
    validation_splits,
    with_openings,
)
from featboost_spark.stages.calibration.steps import Acceptance, LabelThresholds
from featboost_spark.stages.candidates.shard import Shard
from featboost_spark.stages.classifiers.estimator import classifier_for, require_suited
from featboost_spark.text.pages import PageReader
from featboost_spark.workflows.distributed_model import DistributedModel


@dataclass(frozen=True)
class Fit:
    """A fitted recipe."""

    links: list[Link]
    """From the text to the features and, given labels, on to predictions and probabilities."""
    pools: dict[int, Dataset[Shard]]
    """The shards of the links that need a pool, by their place."""
    rows: Blocks
    """Every document with its features. All but the training rows have the later links' columns."""
    recipe: Recipe
    """The settings, with the values that fitting chose."""
    findings: dict[str, Any]
    """What each stage measured, as JSON values."""
    acceptance: Acceptance | None = None

    def model(self, reader: PageReader, columns: dict[str, Any]) -> DistributedModel:
        """What is saved. `columns` names the input's columns, as defaults for new input."""
        columns = columns | {"labels": self.recipe.labels}
        model = Model(reader, self.links, self.rows.target, reader.seed, columns, self.acceptance)
        return DistributedModel(model, self.pools)


def fit_recipe(
    documents: Blocks, recipe: Recipe, context: FitContext, side: Sequence[str] = ()
) -> Fit:
    """Fit the recipe's features and, if the documents have classes, all that predicts them.

    `side` names the columns of SIDE that become features too.
    """
    require_suited(recipe.classifier, documents.target)
    rows = with_openings(documents) if documents.target and recipe.calibrate else documents
    if side:
        return fit_predictions(documents, build_with_columns(rows, side, recipe, context), context)
    return fit_predictions(documents, build_features(rows, recipe, context), context)


def fit_predictions(documents: Blocks, features: FittedFeatures, context: FitContext) -> Fit:
    """Train and calibrate the recipe's classifier, on features that were fitted `with_openings`."""
    fit = fit_classifier(features, context)
    if not (documents.target and features.recipe.calibrate):
        return fit
    fitted = context.decide(
        "calibration", lambda: calibrate(_held_out(features, context), documents)
    )
    return replace(
        fit,
        links=[*fit.links, OPENING_LINK, *fitted["links"]],
        rows=_for_new_rows(fit.rows, fitted["links"]),
        findings=fit.findings | {"calibration": fitted["findings"]},
        acceptance=fitted["acceptance"],
    )


def fit_classifier(features: FittedFeatures, context: FitContext) -> Fit:
    """Train the recipe's classifier on fitted features, if the documents have classes."""
    rows, recipe = features.rows, features.recipe
    links = [stage.link() for stage in features.stages]
    pools = {at: features.stages[at].pool for at, link in enumerate(links) if link.step.needs_pool}
    if not rows.target:
        return Fit(links, pools, rows, recipe, features.findings)
    require_suited(recipe.classifier, rows.target)
    stage = classifier_for(recipe.classifier, recipe.training)
    classifier = context.fit("classifier", stage, features.training_rows(rows))
    findings = features.findings | {"classifier": classifier.findings}
    last = [classifier.link()]
    if rows.target.several:  # Calibration writes the prediction anew, with better thresholds.
        last.append(Link(LabelThresholds(np.zeros(len(rows.target))), (SCORES,), (PREDICTION,)))
    return Fit([*links, *last], pools, _for_new_rows(rows, last), recipe, findings)


def _held_out(features: FittedFeatures, context: FitContext) -> Block:
    recipe = features.recipe
    if features.held_out is not None and recipe.classifier == "svm":
        return features.held_out
    splits = features.validation_splits or partial(validation_splits, features.rows)
    stage = classifier_for(recipe.classifier, recipe.training).setParams(seed=context.seed)
    return score_held_out(splits(), stage, features.rows.target)


def _for_new_rows(rows: Blocks, links: list[Link]) -> Blocks:
    """Apply the links to all but the training rows, whose predictions would mislead."""
    shared = rows.cluster.share(links)

    def apply(block: Block) -> dict[str, Column]:
        columns = dict(block.columns)
        for link in shared.value if block.role != TRAIN else ():
            columns |= link.apply(columns)
        return columns

    return rows.add(apply, [name for link in links for name in link.outputs])
