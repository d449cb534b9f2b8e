"""The first paper: noun-phrase entities, filled in by collaborative filtering."""

from featboost_spark.kernels.block import ID
from featboost_spark.recipe import Recipe
from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.candidates import CandidateFilling
from featboost_spark.stages.terms import EntityVectorizer
from featboost_spark.stages.tokens import PhraseExtractor
from featboost_spark.workflows.fitting import Fitting
from featboost_spark.workflows.threshold import best_threshold, try_thresholds


def build(documents: Blocks, fitting: Fitting) -> Blocks:
    recipe = fitting.recipe
    phrases = fitting.prepare("phrases", documents, PhraseExtractor(recipe.phrases))
    vectorizer = entity_vectorizer(recipe)
    filling = CandidateFilling(
        recipe.candidates,
        inputCol="entities",
        idCol=ID,
        outputCol="features",
        candidatesCol="candidates",
    )
    if recipe.choose_threshold and documents.classes:
        trials = fitting.decide(
            "threshold", lambda: try_thresholds(phrases, vectorizer, recipe, fitting.seed)
        )
        fitting.findings["threshold"] = {"chosen": best_threshold(trials), "trials": trials}
        filling.setParams(threshold=best_threshold(trials))

    entities = fitting.add(fitting.fit("entities", vectorizer, phrases), phrases)
    entities = fitting.keep("entities", entities.drop("phrases"))
    model = fitting.fit("candidates", filling, entities)
    found = model.findings
    if found["search"] == "pruned" and "recall" in found:
        fitting.progress.note(
            f"Pruned search finds {found['recall']:.0%} of the exact candidates and "
            f"{found['similarity_share']:.1%} of their similarity, on a sample."
        )
    elif "exact_seconds_a_query" in found:
        fitting.progress.note(
            f"Exact search weighs {entities.count() * found['pool']:,} pairs: about "
            f"{entities.count() * found['exact_seconds_a_query']:,.0f} s of one core."
        )
    return fitting.add(model, entities).drop("entities")


def entity_vectorizer(recipe: Recipe) -> EntityVectorizer:
    most = recipe.max_features or recipe.entities.max_features
    return EntityVectorizer(recipe.entities, maxFeatures=most, outputCol="entities")
