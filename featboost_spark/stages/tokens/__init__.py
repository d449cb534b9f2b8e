"""Text to words or to noun phrases."""

from featboost_spark.stages import estimators_of

__getattr__ = estimators_of(__name__)
