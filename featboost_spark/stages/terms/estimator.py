"""Tokens to a document-term matrix, over a vocabulary that is counted on the executors."""

from typing import ClassVar

from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.params import Configured
from featboost_spark.engine.stage import Stage, StageModel
from featboost_spark.stages.terms.counting import fit_terms
from featboost_spark.stages.terms.settings import EntitySettings, TermSettings
from featboost_spark.stages.terms.steps import TermMatrix


class _TermParams(Configured):
    settings_class = TermSettings
    reads: ClassVar = {"inputCol": "tokens"}
    writes: ClassVar = {"outputCol": "features"}


class TermVectorizerModel(_TermParams, StageModel):
    """Adds each row's sparse vector of weighted terms."""

    step: TermMatrix


class TermVectorizer(_TermParams, Stage):
    """TF-IDF over words and n-grams, with scikit-learn's options and values."""

    model_class = TermVectorizerModel

    def learn(self, data: Blocks) -> StageModel:
        return self.model_class.of(self, *fit_terms(data, self.column("inputCol"), self.settings))


class _EntityParams(Configured):
    settings_class = EntitySettings
    reads: ClassVar = {"inputCol": "phrases"}
    writes: ClassVar = {"outputCol": "features"}


class EntityVectorizerModel(_EntityParams, StageModel):
    """Adds each row's sparse vector of entity counts."""

    step: TermMatrix


class EntityVectorizer(_EntityParams, Stage):
    """Counts of entities, with each row divided by its largest."""

    model_class = EntityVectorizerModel

    def learn(self, data: Blocks) -> StageModel:
        settings = TermSettings(**self.settings.model_dump(), use_idf=False, norm="max")
        return self.model_class.of(
            self, *fit_terms(data, self.column("inputCol"), settings, "entity")
        )
