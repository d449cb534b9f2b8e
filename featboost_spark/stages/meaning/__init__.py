"""Words to a few dense columns, through a table of word vectors."""

from featboost_spark.stages import estimators_of

__getattr__ = estimators_of(__name__)
