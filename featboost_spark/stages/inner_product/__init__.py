"""Filling of absent features from all documents."""

from featboost_spark.stages import estimators_of

__getattr__ = estimators_of(__name__)
