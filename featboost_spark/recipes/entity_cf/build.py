"""The first paper: noun-phrase entities, filled in by collaborative filtering."""

from functools import partial
from typing import Any

from featboost_spark.core.block import ID
from featboost_spark.core.model import CANDIDATES, FEATURES
from featboost_spark.core.progress import Progress
from featboost_spark.core.settings import changed
from featboost_spark.engine.blocks import Blocks
from featboost_spark.recipes.context import FitContext, FittedFeatures
from featboost_spark.recipes.entity_cf.settings import EntityCfRecipe
from featboost_spark.recipes.entity_cf.threshold import best_threshold, try_thresholds
from featboost_spark.stages.candidates.estimator import CandidateFilling
from featboost_spark.stages.terms.estimator import EntityVectorizer
from featboost_spark.stages.tokens.estimator import PhraseExtractor


def build(documents: Blocks, recipe: EntityCfRecipe, context: FitContext) -> FittedFeatures:
    """Fit the entities and the pool of candidates on the training and unlabelled rows."""
    extractor, vectorizer = PhraseExtractor(recipe.phrases), entity_vectorizer(recipe)
    phrases = context.read_text("phrases", documents, extractor)
    findings: dict[str, Any] = {}
    if recipe.choose_threshold and documents.target:
        search = partial(try_thresholds, phrases, vectorizer, recipe, context.seed)
        trials = context.decide("threshold", search)
        findings["threshold"] = {"chosen": best_threshold(trials), "trials": trials}
        recipe = changed(recipe, {"candidates.threshold": best_threshold(trials)})

    vocabulary = context.fit("entities", vectorizer, phrases)
    entities = context.compute("entities", vocabulary.apply(phrases).drop("phrases"))
    columns = {"inputCol": "entities", "outputCol": FEATURES, "candidatesCol": CANDIDATES}
    stage = CandidateFilling(recipe.candidates, idCol=ID, **columns)
    filling = context.fit("candidates", stage, entities)
    _note_search(filling.findings, entities.count(), context.progress)

    used = filling.step.settings
    chosen = {
        "candidates.count": used.count,
        "entities.max_features": vectorizer.settings.max_features,
    }
    return FittedFeatures(
        [extractor, vocabulary, filling],
        filling.apply(entities).drop("entities"),
        changed(recipe, chosen | {"candidates.search": used.search}),
        findings | {"entities": vocabulary.findings, "candidates": filling.findings},
    )


def _note_search(found: dict[str, Any], documents: int, progress: Progress) -> None:
    if found["search"] != "exact" and "recall" in found:
        progress.note(
            f"The search finds {found['recall']:.0%} of the exact candidates and "
            f"{found['similarity_share']:.1%} of their similarity, on a sample."
        )
    elif "exact_seconds_a_query" in found:
        progress.note(
            f"Exact search weighs {documents * found['pool']:,} pairs: about "
            f"{documents * found['exact_seconds_a_query']:,.0f} s of one core."
        )


def entity_vectorizer(recipe: EntityCfRecipe) -> EntityVectorizer:
    """The stage from `phrases` to `entities`, within the recipe's width."""
    most = recipe.max_features or recipe.entities.max_features
    return EntityVectorizer(recipe.entities, maxFeatures=most, outputCol="entities")
