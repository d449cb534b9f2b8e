"""What the classifiers share as pyspark.ml stages."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from pyspark.sql.types import DoubleType

from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.params import Configured
from featboost_spark.engine.stage import Stage, StageModel
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.classifiers.examples import Examples
from featboost_spark.stages.classifiers.settings import TrainingSettings
from featboost_spark.stages.classifiers.steps import Classifier, LinearClassifier

MAX_WEIGHTS = 250_000_000  # Just under the gigabyte that Spark lets tasks return by default.


class _ClassifierParams(Configured):
    settings_class = TrainingSettings
    reads: ClassVar = {"featuresCol": "features"}
    learns_from: ClassVar = {"labelCol": "label"}
    writes: ClassVar = {"predictionCol": "prediction", "rawPredictionCol": "rawPrediction"}


class ClassifierModel(_ClassifierParams, StageModel):
    step: Classifier
    output_types: ClassVar = {"predictionCol": DoubleType()}


class ClassifierStage(_ClassifierParams, Stage):
    model_class = ClassifierModel

    @abstractmethod
    def train(self, examples: Examples) -> Classifier:
        """At least two classes are present."""

    def learn(self, data: Blocks) -> StageModel:
        columns = self.column("featuresCol"), self.column("labelCol")
        examples = Examples.of(data, *columns, self.settings)
        if examples.width * examples.classes > MAX_WEIGHTS:
            raise FeatBoostError(
                f"{examples.width:,} features for {examples.classes:,} classes are more than "
                f"{MAX_WEIGHTS:,} weights. Lower max_features."
            )
        if examples.classes == 1:  # As a fold of a tiny corpus may be.
            constant = LinearClassifier.of(np.zeros((examples.width + 1, 1)), examples.present)
            return self.model_class.of(self, constant)
        class_weights = np.zeros(len(data.target))
        class_weights[examples.present] = examples.class_weights
        findings = {"class_weights": class_weights.tolist(), "training_bytes": examples.size}
        return self.model_class.of(self, self.train(examples), findings)
