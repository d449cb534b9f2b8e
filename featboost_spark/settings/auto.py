"""Settings of the default recipe."""

from featboost_spark.settings.base import Settings


class AutoSettings(Settings):
    pass
