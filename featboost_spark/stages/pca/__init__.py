"""Principal components of a sparse or dense matrix."""

from featboost_spark.stages import estimators_of

__getattr__ = estimators_of(__name__)
