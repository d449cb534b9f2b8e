"""The classifiers, by the names that a recipe gives them."""

from featboost_spark.settings.training import TrainingSettings
from featboost_spark.stages.base import Stage
from featboost_spark.stages.training.adaboost import AdaBoostMH
from featboost_spark.stages.training.base import ClassifierStage
from featboost_spark.stages.training.centroids import VectorSimilarity
from featboost_spark.stages.training.mllib import (
    MLlibLogisticRegression,
    MLlibNaiveBayes,
    MLlibOneVsRestSVM,
)
from featboost_spark.stages.training.svm import CrammerSingerSVM, OneAgainstRestSVM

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
    return CLASSIFIERS[name](settings)
