"""Settings of the default recipe."""

from pydantic import PositiveInt

from featboost_spark.recipes.settings import Recipe
from featboost_spark.stages.budget.settings import FewLabelSettings
from featboost_spark.stages.encoder.settings import AxesSettings, EncoderSettings
from featboost_spark.stages.meaning.settings import MeaningSettings
from featboost_spark.stages.terms.settings import TermSettings
from featboost_spark.stages.tokens.settings import TokenSettings


class AutoSettings(FewLabelSettings):
    """The section `auto`."""

    sample_rows: PositiveInt = 100_000
    """The most labelled rows that choose the features, with a quarter as many unlabelled ones."""
    sample_bytes: PositiveInt = 64_000_000
    """The most text in those labelled rows, with half as much in the unlabelled ones."""


class AutoEncoderSettings(AxesSettings, EncoderSettings):
    """The section `encoder`."""

    guess_only: bool = False
    """Use the encoder only to guess labels where they are few. The model then does without it."""
    guess_rows: PositiveInt = 10_000
    """With guess_only, the most unlabelled rows that are encoded."""


class AutoRecipe(Recipe):
    """Terms and dense columns, of which validation keeps as few as will do."""

    tokens: TokenSettings = TokenSettings()
    terms: TermSettings = TermSettings()
    meaning: MeaningSettings = MeaningSettings()
    encoder: AutoEncoderSettings = AutoEncoderSettings()
    auto: AutoSettings = AutoSettings()
