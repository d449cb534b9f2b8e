"""Settings of the genetic selector."""

from featboost_spark.settings.base import Settings


class GeneticSettings(Settings):
    pass
