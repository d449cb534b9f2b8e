"""The classifiers, by the names that a recipe gives them."""

from featboost_spark.core.target import Target
from featboost_spark.engine.stage import Stage
from featboost_spark.errors import FeatBoostError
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

__all__ = ["CLASSIFIERS", "ClassifierModel", "classifier_for", "require_suited"]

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


def require_suited(name: str, target: Target) -> None:
    """Refuse a classifier that cannot learn this target."""
    if target.several and not CLASSIFIERS[name].takes_several_labels:
        able = [other for other, stage in CLASSIFIERS.items() if stage.takes_several_labels]
        raise FeatBoostError(
            f"The classifier {name} gives one label a document, and these have several. "
            f"Set classifier to one of {', '.join(able)}."
        )
