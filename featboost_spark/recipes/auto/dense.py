"""The default recipe's dense columns: from word vectors, and from an encoder."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

from featboost_spark.core.block import TRAIN, UNLABELLED
from featboost_spark.core.settings import changed
from featboost_spark.engine.blocks import Blocks
from featboost_spark.errors import FeatBoostError
from featboost_spark.recipes.auto.settings import AutoRecipe
from featboost_spark.recipes.context import FitContext
from featboost_spark.stages.budget.few_labels import labels_are_few
from featboost_spark.stages.encoder.estimator import EncoderColumns, SentenceEncoder
from featboost_spark.stages.meaning.estimator import WordVectors

_KNOWN_WORDS = 0.7  # With a smaller share of them, the table is for another language.
MEANING, ENCODING, ENCODER_COLUMNS = "meaning", "encoding", "encoder_columns"


def without_negative_features(recipe: AutoRecipe) -> AutoRecipe:
    """The recipe without dense columns, if its classifier is naive Bayes, which takes none."""
    if recipe.classifier != "naive-bayes":
        return recipe
    if recipe.encoder.model:
        raise FeatBoostError("Naive Bayes cannot use an encoder. Use classifier=svm or logistic.")
    return changed(recipe, {"meaning.dimensions": 0, "auto.components": 0})


def fetch_encoder(learned: Blocks, recipe: AutoRecipe, context: FitContext) -> Any:
    """The encoder's model, or None where there is none or it would have nothing to do."""
    settings, rows = recipe.encoder, learned.counts.rows
    if not settings.model:
        if settings.guess_only:
            raise FeatBoostError("encoder.guess_only needs an encoder. Name one with --encoder.")
        return None
    guessing = recipe.auto.guess_labels and recipe.auto.components and rows[TRAIN]
    few = labels_are_few(rows[TRAIN], rows[UNLABELLED], learned.target)
    if settings.guess_only and not (guessing and few):
        context.progress.note("No labels are guessed in this run, so the encoder is not used.")
        return None
    stage = SentenceEncoder(model=settings.model, file=settings.file, maxTokens=settings.max_tokens)
    return context.fit("encoder", stage, learned)


def encoded(data: Blocks, encoder: Any, context: FitContext) -> Blocks:
    """The cached blocks with ENCODING. The user is first told how long that will take."""
    context.progress.note(encoder.forecast(data))
    return context.compute("encode", encoder.apply(data))


def begin_dense_columns(
    sample: Blocks, with_encoder: bool, recipe: AutoRecipe, context: FitContext, threads: Executor
) -> Callable[[], dict[str, Any]]:
    """Start fitting the stages that make dense columns. Each gets a quarter of a given cap.

    Calling the result waits for them, and gives them by their output.
    """

    def room(columns: int) -> int:
        return min(columns, (recipe.max_features or 4 * columns) // 4)

    def finish() -> dict[str, Any]:
        stages = {name: wait() for name, wait in begun.items()}
        if with_encoder and MEANING in stages and not knows_the_words(stages[MEANING]):
            del stages[MEANING]
        return stages

    begun = {}
    if with_encoder:
        wanted = recipe.encoder.dimensions
        axes = EncoderColumns(
            dimensions=wanted if recipe.encoder.guess_only else max(room(wanted), 1)
        )
        begun[ENCODER_COLUMNS] = context.begin("encoder columns", axes, sample, threads)
    if (columns := room(recipe.meaning.dimensions)) and sample.counts.rows[TRAIN]:
        vectors = WordVectors(recipe.meaning, dimensions=columns)
        begun[MEANING] = context.begin("word vectors", vectors, sample, threads)
    return finish


def knows_the_words(vectors: Any) -> bool:
    """Whether a fitted `WordVectors` has a table in the texts' language."""
    return vectors.findings["known_words"] >= _KNOWN_WORDS
