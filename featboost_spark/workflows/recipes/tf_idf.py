"""Plain TF-IDF over words: the baseline."""

from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.terms import TermVectorizer
from featboost_spark.stages.tokens import WordTokenizer
from featboost_spark.workflows.fitting import Fitting


def build(documents: Blocks, fitting: Fitting) -> Blocks:
    recipe = fitting.recipe
    tokens = fitting.prepare("tokens", documents, WordTokenizer(recipe.tokens))
    vectorizer = TermVectorizer(recipe.terms)
    if recipe.max_features:
        vectorizer.setParams(maxFeatures=recipe.max_features)
    return fitting.add(fitting.fit("vocabulary", vectorizer, tokens), tokens).drop("tokens")
