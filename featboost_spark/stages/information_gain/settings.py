"""Settings of selection by information gain."""

from pydantic import Field, PositiveInt

from featboost_spark.stages.classifiers.settings import TrainingSettings


class InformationGainSettings(TrainingSettings):
    """The inherited settings are those of the SVM that judges each size."""

    size: PositiveInt | None = None
    """The number of columns to keep. By default, macro-F on a validation split chooses it."""
    validation_share: float = Field(0.2, gt=0, lt=1)
    """The share of the training rows in that split."""
