"""Collaborative filtering: each document's most similar ones, and the features they fill in."""

from featboost_spark.stages import estimators_of

__getattr__ = estimators_of(__name__)
