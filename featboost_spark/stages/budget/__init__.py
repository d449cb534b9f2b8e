"""A wide term matrix to a few named columns, chosen by validation."""

from featboost_spark.stages import estimators_of

__getattr__ = estimators_of(__name__)
