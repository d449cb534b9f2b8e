"""Text to words or to noun phrases. HTML becomes its visible text first."""

from typing import ClassVar

from pyspark.sql.types import ArrayType, StringType

from featboost_spark.engine import private
from featboost_spark.engine.hadoop import locate
from featboost_spark.engine.stage import StageTransformer
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.tokens.settings import PhraseSettings, TokenSettings
from featboost_spark.stages.tokens.steps import Phrases, Words
from featboost_spark.text.phrase_model import PhraseModel, shipped_weights


class _FromText(StageTransformer):
    reads: ClassVar = {"inputCol": "text"}
    output_types: ClassVar = {"outputCol": ArrayType(StringType())}


class WordTokenizer(_FromText):
    """Splits each text into words."""

    settings_class = TokenSettings
    writes: ClassVar = {"outputCol": "tokens"}

    def fitted_step(self) -> Words:
        settings = self.settings
        if settings.stop_words == "english":
            from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

            settings = settings.model_copy(update={"stop_words": sorted(ENGLISH_STOP_WORDS)})
        return Words(settings)


class PhraseExtractor(_FromText):
    """Finds each text's noun phrases, with a Brill tagger and a two-level tree of SVMs."""

    settings_class = PhraseSettings
    writes: ClassVar = {"outputCol": "phrases"}

    def fitted_step(self) -> Phrases:
        if self.settings.weights is None:
            return Phrases(shipped_weights())
        location = locate(self.settings.weights, private.active_context())
        if not location.exists() or location.is_dir():
            raise FeatBoostError(f"phrases.weights names {location}, which is not a file.")
        weights = location.read_bytes()
        PhraseModel.from_bytes(weights)  # A damaged file is refused here, not in every task.
        return Phrases(weights)
