"""Settings of the classifiers."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from featboost_spark.core.settings import Settings


class TrainingSettings(Settings):
    """The section `training`, and every classifier's Params."""

    cost: PositiveFloat = 1.0
    """C of the SVMs and of logistic regression: larger fits the training rows more closely."""
    class_weight_power: float = Field(0.0, ge=0, le=1)
    """A class weighs (the base's rows / its rows) ** power: 0 is unweighted, 1 is balanced."""
    class_weight_base: Literal["mean", "largest"] = "mean"
    """The size of class that weighs 1. "mean" is scikit-learn's choice."""
    rounds: int = Field(500, ge=1, le=10_000)
    """AdaBoost: the number of stumps."""
    task_bytes: int = Field(250_000_000, ge=1, le=1_000_000_000)
    """Training rows up to this size go whole to each task. More are cut into shards of it."""
    most_iterations: PositiveInt = 100
    """The most passes of MLlib's solvers, and the most rounds of an SVM across shards."""
