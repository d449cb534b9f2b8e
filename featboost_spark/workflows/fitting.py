"""Fitting a whole recipe with its classifier. `run`, `FeatBoost` and the experiments share this."""

from dataclasses import dataclass
from typing import Any

from featboost_spark.core.block import TRAIN
from featboost_spark.core.model import FEATURES, PREDICTION, Model
from featboost_spark.core.step import needed_links
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.stage import Applying
from featboost_spark.recipes.building import build_features
from featboost_spark.recipes.context import FitContext, FittedFeatures
from featboost_spark.recipes.settings import Recipe
from featboost_spark.stages.candidates.estimator import CandidateFillingModel
from featboost_spark.stages.classifiers.estimator import classifier_for
from featboost_spark.text.pages import PageReader
from featboost_spark.workflows.distributed_model import DistributedModel


@dataclass(frozen=True)
class Fit:
    """A fitted recipe."""

    stages: list[Applying]
    """From the text to the features and, given labels, on to the predictions."""
    rows: Blocks
    """Every document with its features, and with predictions unless it is a training row."""
    recipe: Recipe
    """The settings, with the values that fitting chose."""
    findings: dict[str, Any]
    """What each stage measured, as JSON values."""

    def model(self, seed: int, columns: dict[str, Any]) -> DistributedModel:
        """What is saved. `columns` names the input's columns, as defaults for new input."""
        links = needed_links([stage.link() for stage in self.stages], [FEATURES, PREDICTION])
        model = Model(PageReader(seed), links, self.rows.target, seed, columns)
        models = [stage for stage in self.stages if isinstance(stage, CandidateFillingModel)]
        pools = {id(stage.step): stage.pool for stage in models}
        return DistributedModel(model, {at: pools[id(step)] for at, step in model.fillings.items()})


def fit_recipe(documents: Blocks, recipe: Recipe, context: FitContext) -> Fit:
    """Fit the recipe's features and, if the documents have classes, its classifier."""
    return fit_classifier(build_features(documents, recipe, context), context)


def fit_classifier(features: FittedFeatures, context: FitContext) -> Fit:
    """Train the recipe's classifier on fitted features, if the documents have classes."""
    rows, recipe = features.rows, features.recipe
    if not rows.target:
        return Fit(features.stages, rows, recipe, features.findings)
    stage = classifier_for(recipe.classifier, recipe.training)
    classifier = context.fit("classifier", stage, features.training_rows(rows))
    link = rows.cluster.share(classifier.link())
    predicted = rows.add(
        lambda block: {} if block.role == TRAIN else link.value.apply(block.columns),
        link.value.outputs,
    )
    findings = features.findings | {"classifier": classifier.findings}
    return Fit([*features.stages, classifier], predicted, recipe, findings)
