"""Settings of the second paper's recipe."""

from pydantic import NonNegativeInt

from featboost_spark.recipes.settings import Recipe
from featboost_spark.stages.genetic.settings import GeneticSettings
from featboost_spark.stages.pca.settings import PcaSettings
from featboost_spark.stages.terms.settings import TermSettings
from featboost_spark.stages.tokens.settings import TokenSettings


class PcaGaRecipe(Recipe):
    """TF-IDF, its principal components, and a search among them."""

    tokens: TokenSettings = TokenSettings()
    terms: TermSettings = TermSettings()
    pca: PcaSettings = PcaSettings()
    genetic: GeneticSettings = GeneticSettings()
    selection_rows: NonNegativeInt = 0
    """The most training rows that the search and the calibration learn from; 0 takes all."""
