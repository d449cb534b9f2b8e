"""The classifiers, by the names that a recipe gives them."""

from featboost_spark.engine.stage import Stage
from featboost_spark.stages.classifiers.adaboost import AdaBoostMH
from featboost_spark.stages.classifiers.centroids import VectorSimilarity
from featboost_spark.stages.classifiers.classifier_stage import ClassifierModel, ClassifierStage
from featboost_spark.stages.classifiers.mllib import (
    MLlibLogisticRegression,
    MLlibNaiveBayes,
    MLlibOneVsRestSVM,
)
from featboost_spark.stages.classifiers.settings import TrainingSettings
from featboost_spark.stages.classifiers.svms import CrammerSingerSVM, OneAgainstRestSVM

__all__ = ["CLASSIFIERS", "ClassifierModel", "classifier_for"]

CLASSIFIERS: dict[str, type[ClassifierStage]] = {
    "svm": OneAgainstRestSVM,
    "crammer-singer": CrammerSingerSVM,
    "adaboost": AdaBoostMH,
    "vsim": VectorSimilarity,
    "logistic": MLlibLogisticRegression,
    "naive-bayes": MLlibNaiveBayes,
    "mllib-svm": MLlibOneVsRestSVM,
}


def classifier_for(name: str, settings: TrainingSettings) -> Stage:
    """The unfitted classifier that a recipe's `classifier` names."""
    return CLASSIFIERS[name](settings)
