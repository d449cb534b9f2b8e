"""Settings of the baseline recipe."""

from featboost_spark.recipes.settings import Recipe
from featboost_spark.stages.terms.settings import TermSettings
from featboost_spark.stages.tokens.settings import TokenSettings


class TfIdfRecipe(Recipe):
    """Words, weighted by TF-IDF."""

    tokens: TokenSettings = TokenSettings()
    terms: TermSettings = TermSettings()
