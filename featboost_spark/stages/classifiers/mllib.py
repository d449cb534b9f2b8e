"""MLlib's classifiers. Their coefficients become a linear step, which needs no JVM to predict."""

from abc import abstractmethod
from typing import cast

import numpy as np
import pyarrow as pa
from pyspark.ml import classification
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql.types import DoubleType, StructType

from featboost_spark.core.block import LABEL, Block
from featboost_spark.core.vectors import to_vectors
from featboost_spark.engine.frames import to_frame
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.classifiers.classifier_stage import ClassifierStage
from featboost_spark.stages.classifiers.examples import ROWS, Examples
from featboost_spark.stages.classifiers.steps import Classifier, LinearClassifier


class _TrainedByMLlib(ClassifierStage):
    @abstractmethod
    def coefficients(self, frame: DataFrame, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """[classes, features], and the intercepts."""

    def train(self, examples: Examples) -> Classifier:
        class_weights = examples.class_weights

        def to_table(block: Block) -> pa.Table:
            columns = block[LABEL].astype(np.float64), class_weights[block[LABEL]]
            return pa.table([*columns, to_vectors(block[ROWS])], ["label", "weight", "features"])

        schema = StructType().add("label", DoubleType()).add("weight", DoubleType())
        frame = to_frame(examples.blocks.dataset.map(to_table), schema.add("features", VectorUDT()))
        # MLlib averages the loss, where the cost multiplies its sum.
        penalty = 1 / (self.settings.cost * float(class_weights @ examples.counts))
        weights, intercepts = self.coefficients(frame.cache(), penalty)
        frame.unpersist()
        return LinearClassifier.of(np.vstack([weights.T, intercepts]), examples.present)


class MLlibLogisticRegression(_TrainedByMLlib):
    """MLlib's multinomial logistic regression. A score is a logit."""

    def coefficients(self, frame: DataFrame, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        model = classification.LogisticRegression(
            family="multinomial",
            regParam=penalty,
            standardization=False,
            weightCol="weight",
            maxIter=self.settings.most_iterations,
        ).fit(frame)
        return model.coefficientMatrix.toArray(), model.interceptVector.toArray()


class MLlibNaiveBayes(_TrainedByMLlib):
    """MLlib's multinomial naive Bayes, for features that are never negative."""

    def train(self, examples: Examples) -> Classifier:
        if examples.least_value < 0:
            raise FeatBoostError(
                "Naive Bayes cannot take negative features, such as principal components. "
                "Use classifier=svm or classifier=logistic."
            )
        return super().train(examples)

    def coefficients(self, frame: DataFrame, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        model = classification.NaiveBayes(weightCol="weight").fit(frame)
        return model.theta.toArray(), model.pi.toArray()


class MLlibOneVsRestSVM(_TrainedByMLlib):
    """MLlib's `OneVsRest(LinearSVC)`, with the hinge loss."""

    def coefficients(self, frame: DataFrame, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        binary = classification.LinearSVC(
            regParam=penalty, standardization=False, maxIter=self.settings.most_iterations
        )
        fitted = classification.OneVsRest(classifier=binary, weightCol="weight").fit(frame)
        models = cast(list[classification.LinearSVCModel], fitted.models)
        weights = [model.coefficients.toArray() for model in models]
        return np.array(weights), np.array([model.intercept for model in models])
