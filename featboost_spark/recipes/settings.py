"""The settings that every recipe has."""

from typing import Literal

from pydantic import Field, PositiveInt

from featboost_spark.core.settings import Settings
from featboost_spark.stages.classifiers.settings import TrainingSettings
from featboost_spark.stages.columns.settings import ColumnSettings
from featboost_spark.validation.settings import LabelSettings

RecipeName = Literal["auto", "entity-cf", "pca-ga", "tf-idf"]


ClassifierName = Literal[
    "svm", "crammer-singer", "adaboost", "vsim", "logistic", "naive-bayes", "mllib-svm"
]


class Recipe(Settings):
    """Every setting of a run. Each recipe's subclass adds the sections of its stages."""

    recipe: RecipeName = "auto"
    """The method. In a file of your own, its shipped settings lie beneath yours."""
    max_features: PositiveInt | None = None
    """The most columns that the feature set may have."""
    classifier: ClassifierName = "svm"
    """What is trained on the features."""
    test_share: float = Field(0.2, ge=0, lt=1)
    """The share of labelled rows that is held out, without --test or --split."""
    max_unreadable: float = Field(0.01, ge=0, le=1)
    """The share of rows that may be unreadable before a run fails."""
    calibrate: bool = True
    """Give probabilities and familiarity, from scores on held-out training rows."""
    baseline: bool = True
    """Also score plain TF-IDF on the same split, for the report."""
    long_form: bool = False
    """Also write `features_long/`: one row for each id, feature and value."""

    labels: LabelSettings = LabelSettings()
    columns: ColumnSettings = ColumnSettings()
    training: TrainingSettings = TrainingSettings()
