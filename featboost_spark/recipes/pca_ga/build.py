"""Arpita, Kumar and Garg: TF-IDF, principal components, and a genetic search among them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from featboost_spark.core.block import LABEL, TRAIN, Block
from featboost_spark.core.model import FEATURES
from featboost_spark.core.step import Link
from featboost_spark.core.vectors import class_sums
from featboost_spark.engine.blocks import Blocks, add_each
from featboost_spark.engine.stage import Applying
from featboost_spark.errors import FeatBoostError
from featboost_spark.recipes.context import FitContext, FittedFeatures
from featboost_spark.recipes.pca_ga.settings import PcaGaRecipe
from featboost_spark.stages.calibration.calibrating import validation_splits
from featboost_spark.stages.genetic.estimator import GeneticSelector
from featboost_spark.stages.genetic.estimator_fitness import FitnessEvaluator
from featboost_spark.stages.genetic.rankings import by_own_merit
from featboost_spark.stages.pca.estimator import PrincipalComponents, PrincipalComponentsModel
from featboost_spark.stages.pca.steps import Projection
from featboost_spark.stages.terms.estimator import TermVectorizer
from featboost_spark.stages.tokens.estimator import WordTokenizer
from featboost_spark.validation.folds import Folds


class Components(NamedTuple):
    """The recipe before selection."""

    stages: list[Applying]  # From the text to `terms`.
    terms: Blocks  # With TF-IDF in the column `terms`.
    pca: PrincipalComponentsModel  # From `terms` to FEATURES.
    findings: dict[str, Any]


def build(documents: Blocks, recipe: PcaGaRecipe, context: FitContext) -> FittedFeatures:
    """Fit the components and, given labels, keep those that the search chooses."""
    if recipe.genetic.estimator is not None:
        # A mistyped name is refused before the long work.
        FitnessEvaluator.of(recipe.genetic, context.seed)
    stages, terms, pca, findings = fit_all_components(documents, recipe, context)
    splits = None
    if documents.target:
        sample = selection_sample(terms, recipe)
        components = pca.apply(sample).drop("terms")
        selection = context.fit("genetic", genetic_selector(recipe), components)
        count = len(selection.step.columns)
        splits = partial(_selected_in_folds, sample, pca.step, count, recipe, context.seed)
        findings = findings | {"genetic": selection.findings}
        # Later rows then pay only for the components that were kept.
        pca = PrincipalComponentsModel.of(pca, pca.step.keep(selection.step.columns))
    rows = pca.apply(terms).drop("terms")
    return FittedFeatures([*stages, pca], rows, recipe, findings, validation_splits=splits)


def _selected_in_folds(
    terms: Blocks, whole: Projection, count: int, recipe: PcaGaRecipe, seed: int
) -> Iterator[Blocks]:
    """The search saw the labels, so each fold chooses its own `count` of the components.

    A search that starts from rankings ends close to them, so there a ranking stands in for it.
    """
    # One large fold, since each may cost a search.
    for split in validation_splits(terms, Folds(1, "calibration", 0.3)):
        if recipe.genetic.start == "ranked":
            chosen = np.sort(_ranked(split.of(TRAIN), whole, recipe.genetic.ridge)[:count])
            yield split.apply(Link(whole.keep(chosen), ("terms",), (FEATURES,)))
            continue
        components = split.apply(Link(whole, ("terms",), (FEATURES,))).cache()
        selector = genetic_selector(recipe).setParams(seed=seed, outputCol=FEATURES)
        with suppress(FeatBoostError):  # Too few rows are left to search on.
            yield selector.fit_blocks(components).apply(components)


def _ranked(rows: Blocks, components: Projection, ridge: float) -> np.ndarray:
    """The components by their own merit on these rows. Only the terms need to be summed."""
    classes, count = len(rows.target), rows.count()

    def sums(block: Block) -> tuple[Any, np.ndarray]:
        return class_sums(block["terms"], block[LABEL], classes), block["terms"].sum(axis=0)

    by_class, total = rows.reduce(sums, add_each)
    centred = by_class.toarray() - np.outer(rows.counts.class_counts / count, total)
    squares = count * components.statistics["variance"].to_numpy()
    return by_own_merit((centred.astype(np.float32) @ components.weights).T, squares + ridge)


def selection_sample(rows: Blocks, recipe: PcaGaRecipe) -> Blocks:
    """The rows, with only those of the training rows that the search learns from."""
    most = recipe.selection_rows
    return rows.sample(most, "selection", only=TRAIN) if most else rows


def genetic_selector(recipe: PcaGaRecipe) -> GeneticSelector:
    """The search, held to the smaller of the two limits on width."""
    limits = filter(None, (recipe.max_features, recipe.genetic.max_features))
    return GeneticSelector(recipe.genetic, maxFeatures=min(limits, default=None))


def fit_all_components(documents: Blocks, recipe: PcaGaRecipe, context: FitContext) -> Components:
    """TF-IDF and its principal components, from the training and unlabelled rows."""
    tokenizer = WordTokenizer(recipe.tokens)
    tokens = context.read_text("tokens", documents, tokenizer)
    vocabulary = context.fit("vocabulary", TermVectorizer(recipe.terms, outputCol="terms"), tokens)
    terms = context.compute("terms", vocabulary.apply(tokens).drop("tokens"))

    stage = PrincipalComponents(recipe.pca, inputCol="terms", outputCol=FEATURES)
    if recipe.max_features and not documents.target:
        stage.setParams(components=min(recipe.pca.components, recipe.max_features))
    pca = context.fit("pca", stage, terms)
    found = pca.findings
    if found["decided_by"] == "cap":
        context.progress.note(
            f"The cap of {found['components']:,} components decided their number: they hold "
            f"{found['variance_share']:.0%} of the variance, not {recipe.pca.variance:.0%}."
        )
    # Rows of about unit length suit the SVM's and the fitness's penalties, scaled terms or not.
    scaled = replace(pca.step.times(found["total_variance"] ** -0.5), keeps_empty=True)
    alpha = {"value": found["alpha"], "columns": found["columns"]}
    findings = {"vocabulary": vocabulary.findings, "pca": found, "alpha": alpha}
    pca = PrincipalComponentsModel.of(pca, scaled, found)
    return Components([tokenizer, vocabulary], terms, pca, findings)
