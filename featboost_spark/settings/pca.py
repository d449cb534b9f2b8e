"""Settings of PCA."""

from featboost_spark.settings.base import Settings


class PcaSettings(Settings):
    pass
