"""The classifiers, and how each is trained across executors."""

from featboost_spark.stages import estimators_of

__getattr__ = estimators_of(__name__)
