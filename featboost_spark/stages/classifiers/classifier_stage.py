"""What the classifiers share as pyspark.ml stages."""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar

import numpy as np
from pyspark.sql.types import DoubleType

from featboost_spark.core.block import LABEL
from featboost_spark.core.model import SCORES
from featboost_spark.core.step import Link
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.params import Configured
from featboost_spark.engine.stage import Stage, StageModel
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.calibration.calibrating import score_held_out, validation_splits
from featboost_spark.stages.calibration.held_out_fits import fit_calibration
from featboost_spark.stages.calibration.steps import CalibratedClassifier
from featboost_spark.stages.classifiers.examples import Examples
from featboost_spark.stages.classifiers.settings import TrainingSettings
from featboost_spark.stages.classifiers.steps import Classifier, LinearClassifier

MAX_WEIGHTS = 250_000_000  # Just under the gigabyte that Spark lets tasks return by default.


class _ClassifierParams(Configured):
    settings_class = TrainingSettings
    reads: ClassVar = {"featuresCol": "features"}
    learns_from: ClassVar = {"labelCol": "label"}
    writes: ClassVar = {
        "predictionCol": "prediction",
        "rawPredictionCol": "rawPrediction",
        "probabilityCol": "",
    }


class ClassifierModel(_ClassifierParams, StageModel):
    """Adds each row's class index and scores, and its probabilities if it was fitted for them."""

    step: Classifier | CalibratedClassifier
    output_types: ClassVar = {"predictionCol": DoubleType()}

    def link(self) -> Link:
        link = super().link()
        if isinstance(self.step, CalibratedClassifier):
            return link
        if self.column("probabilityCol"):
            raise FeatBoostError("This model has no probabilities. Set probabilityCol before fit.")
        return replace(link, outputs=link.outputs[:2])


class ClassifierStage(_ClassifierParams, Stage):
    """Learns from class indices. Naming `probabilityCol` also calibrates it, on folds."""

    model_class = ClassifierModel
    takes_several_labels: ClassVar[bool] = False

    @abstractmethod
    def train(self, examples: Examples) -> Classifier:
        """Fit the step. At least two classes are present, or one of several labels."""

    def learn(self, data: Blocks) -> StageModel:
        model = self._learn_scores(data)
        if self.column("probabilityCol"):
            plain = self.copy().setParams(probabilityCol="")
            held = score_held_out(validation_splits(data), plain, data.target)
            calibration = fit_calibration(held[SCORES], held[LABEL], data.counts.class_counts)
            model.step = CalibratedClassifier(model.step, calibration)
        return model

    def _learn_scores(self, data: Blocks) -> StageModel:
        columns = self.column("featuresCol"), self.column("labelCol")
        examples = Examples.of(data, *columns, self.settings)
        if examples.width * examples.classes > MAX_WEIGHTS:
            raise FeatBoostError(
                f"{examples.width:,} features for {examples.classes:,} classes are more than "
                f"{MAX_WEIGHTS:,} weights. Lower max_features."
            )
        if examples.classes < 2 - data.target.several:  # As a fold of a tiny corpus may be.
            constant = LinearClassifier.of(
                np.zeros((examples.width + 1, examples.classes)), examples.present
            )
            return self.model_class.of(self, constant)
        class_weights = np.zeros(len(data.target))
        class_weights[examples.present] = examples.class_weights
        findings = {"class_weights": class_weights.tolist(), "training_bytes": examples.size}
        return self.model_class.of(self, self.train(examples), findings)
