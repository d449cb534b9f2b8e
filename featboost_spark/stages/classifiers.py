"""The classifiers, by the names that a recipe gives them."""

from featboost_spark.settings.training import TrainingSettings
from featboost_spark.stages.base import Stage
from featboost_spark.stages.training.base import ClassifierStage
from featboost_spark.stages.training.svm import OneAgainstRestSVM

CLASSIFIERS: dict[str, type[ClassifierStage]] = {
    "svm": OneAgainstRestSVM,
}


def classifier_for(name: str, settings: TrainingSettings) -> Stage:
    return CLASSIFIERS[name](settings)
