"""Settings of the default recipe, and of its selector."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from featboost_spark.settings.base import Settings

LEAST_BUDGET, MOST_BUDGET = 1000, 20_000  # The range of the default budget.


class _FewLabelSettings(Settings):
    components: NonNegativeInt = 128
    """Components for when labels are few or absent, up to a quarter of the budget. With 0, there
    are no components and no guessed labels."""
    guess_labels: bool = True
    """When labels are few, also try learning from labels guessed for the unlabelled rows."""


class AutoSettings(_FewLabelSettings):
    sample_rows: PositiveInt = 100_000
    """The most labelled rows that choose the features, with a quarter as many unlabelled ones."""
    sample_bytes: PositiveInt = 64_000_000
    """The most text in those labelled rows, with half as much in the unlabelled ones."""


class BudgetSettings(_FewLabelSettings):
    max_features: PositiveInt = LEAST_BUDGET
    """The most columns, terms and components together."""
    cost: PositiveFloat = 0.5
    """C of the linear SVM that the features are scaled for."""
    class_weight_power: float | None = Field(None, ge=0, le=1)
    """That SVM weighs a class (largest class's rows / its rows) ** power. By default, validation
    chooses the power."""
