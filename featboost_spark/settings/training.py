"""Settings of the classifiers."""

from featboost_spark.settings.base import Settings


class TrainingSettings(Settings):
    pass
