"""Settings of the default recipe."""

from pydantic import PositiveInt

from featboost_spark.recipes.settings import Recipe
from featboost_spark.stages.budget.settings import FewLabelSettings
from featboost_spark.stages.terms.settings import TermSettings
from featboost_spark.stages.tokens.settings import TokenSettings


class AutoSettings(FewLabelSettings):
    """The section `auto`."""

    sample_rows: PositiveInt = 100_000
    """The most labelled rows that choose the features, with a quarter as many unlabelled ones."""
    sample_bytes: PositiveInt = 64_000_000
    """The most text in those labelled rows, with half as much in the unlabelled ones."""


class AutoRecipe(Recipe):
    """Terms, of which validation keeps a few."""

    tokens: TokenSettings = TokenSettings()
    terms: TermSettings = TermSettings()
    auto: AutoSettings = AutoSettings()
