"""The baseline's stages: words, then TF-IDF."""

from featboost_spark.core.settings import changed
from featboost_spark.engine.blocks import Blocks
from featboost_spark.recipes.context import FitContext, FittedFeatures
from featboost_spark.recipes.tf_idf.settings import TfIdfRecipe
from featboost_spark.stages.terms.estimator import TermVectorizer
from featboost_spark.stages.tokens.estimator import WordTokenizer


def build(documents: Blocks, recipe: TfIdfRecipe, context: FitContext) -> FittedFeatures:
    """Fit the vocabulary on the training and unlabelled rows."""
    tokenizer = WordTokenizer(recipe.tokens)
    tokens = context.read_text("tokens", documents, tokenizer)
    recipe = changed(
        recipe, {"terms.max_features": recipe.max_features or recipe.terms.max_features}
    )
    vocabulary = context.fit("vocabulary", TermVectorizer(recipe.terms), tokens)
    rows = vocabulary.apply(tokens).drop("tokens")
    return FittedFeatures(
        [tokenizer, vocabulary], rows, recipe, {"vocabulary": vocabulary.findings}
    )
