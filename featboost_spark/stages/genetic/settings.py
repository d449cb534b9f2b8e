"""Settings of the genetic selector."""

from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    field_serializer,
    model_validator,
)

from featboost_spark.core.settings import Settings


class GeneticSettings(Settings):
    """The section `genetic`: the size, the operators and the fitness."""

    max_features: PositiveInt | None = None
    """The most columns that are kept."""
    max_share: float = Field(0.45, gt=0, le=1)
    """The greatest share of the columns that is kept."""
    size_penalty: NonNegativeFloat = 0.01
    """What a mask is charged for keeping every column, as a share of its error."""

    population: int = Field(24, ge=2)
    """Masks in a generation."""
    generations: PositiveInt = 20
    """The most generations, counting the first population."""
    patience: PositiveInt | None = 4
    """Stop after this many generations without a mask that is a thousandth better."""
    start: Literal["ranked", "random"] = "ranked"
    """"ranked" starts from the best columns by several rankings; "random" is the paper's."""
    start_off: float = Field(0.3, ge=0, lt=1)
    """The share of bits that are off in a random first mask."""
    best_parents: PositiveInt = 6
    """The best masks, which become parents."""
    random_parents: NonNegativeInt = 2
    """Further parents, drawn from the whole population."""
    elite: NonNegativeInt = 2
    """The best masks, which pass unchanged into the next generation."""
    mutation: Literal["both", "off"] = "both"
    """Whether mutation turns bits on as well as off. "off" is the paper's."""
    mutation_rate: float = Field(0.5, ge=0, le=1)
    """The chance that a child mutates."""
    mutation_share: float = Field(0.01, gt=0, le=1)
    """The share of a mutating child's columns that change, on average; at least one does."""

    folds: int = Field(10, ge=2, le=100)
    """Folds of the cross-validation that scores a mask."""
    ridge: NonNegativeFloat = 1.0
    """The penalty of the least-squares fitness, as `alpha` in scikit-learn's Ridge."""
    estimator: Any = None
    """A scikit-learn estimator as the fitness, in place of least squares: its import path or,
    in Python, an object."""
    estimator_params: dict[str, Any] = {}  # noqa: RUF012
    """The estimator's parameters."""
    scoring: Any = None
    """The estimator's scorer, by name or as a callable. The default is accuracy for a classifier,
    and for a regressor the mean squared error against one-hot classes."""
    max_data_mb: PositiveInt = 256
    """The most megabytes of rows that are sent to every executor for an estimator."""

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.elite >= self.population:
            raise ValueError("elite must be smaller than population")
        if self.estimator is None and (self.scoring is not None or self.estimator_params):
            raise ValueError("scoring and estimator_params need an estimator")
        return self

    @field_serializer("estimator", "scoring", when_used="json")
    def _described(self, value: Any) -> str | None:
        return value if value is None or isinstance(value, str) else repr(value)
