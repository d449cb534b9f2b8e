"""Settings of the default recipe's selector."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from featboost_spark.core.settings import Settings

LEAST_BUDGET, MOST_BUDGET = 1000, 20_000  # The range of the default budget.


class FewLabelSettings(Settings):
    components: NonNegativeInt = 128
    """Components for when labels are few or absent, up to a quarter of the budget. With 0, there
    are no components and no guessed labels."""
    guess_labels: bool = True
    """When labels are few, also try learning from labels guessed for the unlabelled rows."""


class BudgetSettings(FewLabelSettings):
    max_features: PositiveInt = LEAST_BUDGET
    """The most columns, terms and components together."""
    cost: PositiveFloat = 0.5
    """C of the linear SVM that the features are scaled for."""
    class_weight_power: float | None = Field(None, ge=0, le=1)
    """That SVM weighs a class (largest class's rows / its rows) ** power. By default, validation
    chooses the power."""
