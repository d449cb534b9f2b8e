"""Text to words or to noun phrases. HTML becomes its visible text first."""

from typing import Any, ClassVar

from pyspark.ml.util import DefaultParamsReader
from pyspark.sql.types import ArrayType, StringType

from featboost_spark.engine import private
from featboost_spark.engine.hadoop import locate
from featboost_spark.engine.stage import StageTransformer
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.tokens.settings import (
    PhraseExtractorSettings,
    TokenSettings,
    WordTokenizerSettings,
)
from featboost_spark.stages.tokens.steps import Phrases, Words
from featboost_spark.text.phrase_model import PhraseModel, shipped_weights


class _FromText(StageTransformer):
    reads: ClassVar = {"inputCol": "text"}
    output_types: ClassVar = {"outputCol": ArrayType(StringType())}

    @classmethod
    def read(cls) -> DefaultParamsReader:
        return _TokenizerReader(cls)  # type: ignore[arg-type]


class _TokenizerReader(DefaultParamsReader):
    def load(self, path: str) -> Any:
        """The stages after a tokeniser of format 1 were trained on text that was not normalised."""
        stage = super().load(path)
        saved = DefaultParamsReader.loadMetadata(path, self.sc)["defaultParamMap"]
        return stage if "normalise" in saved else stage.setParams(normalise=False)


class WordTokenizer(_FromText):
    """Splits each text into words."""

    settings_class = WordTokenizerSettings
    writes: ClassVar = {"outputCol": "tokens"}

    def fitted_step(self) -> Words:
        settings = TokenSettings(**self.settings.model_dump(exclude={"normalise"}))
        if settings.stop_words == "english":
            from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

            settings = settings.model_copy(update={"stop_words": sorted(ENGLISH_STOP_WORDS)})
        return Words(settings, self.settings.normalise)


class PhraseExtractor(_FromText):
    """Finds each text's noun phrases, with a Brill tagger and a two-level tree of SVMs."""

    settings_class = PhraseExtractorSettings
    writes: ClassVar = {"outputCol": "phrases"}

    def fitted_step(self) -> Phrases:
        if self.settings.weights is None:
            return Phrases(shipped_weights(), self.settings.normalise)
        location = locate(self.settings.weights, private.active_context())
        if not location.exists() or location.is_dir():
            raise FeatBoostError(f"phrases.weights names {location}, which is not a file.")
        weights = location.read_bytes()
        PhraseModel.from_bytes(weights)  # A damaged file is refused here, not in every task.
        return Phrases(weights, self.settings.normalise)
