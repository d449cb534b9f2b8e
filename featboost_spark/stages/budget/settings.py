"""Settings of the default recipe's selector."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from featboost_spark.core.settings import Settings

LEAST_WIDTH = 1000  # Validation chooses no narrower feature set, unless it is asked for.


class FewLabelSettings(Settings):
    """What unlabelled rows may be used for."""

    components: NonNegativeInt = 128
    """Components for when labels are few or absent, up to a quarter of max_features. With 0, there
    are no components and no guessed labels."""
    guess_labels: bool = True
    """When labels are few, also try learning from labels guessed for the unlabelled rows."""


class BudgetSettings(FewLabelSettings):
    """The limits within which validation chooses."""

    max_features: PositiveInt = LEAST_WIDTH
    """The most columns, terms and dense ones together."""
    base_width: PositiveInt | None = None
    """The widths that are tried are multiples and fractions of this; by default of max_features."""
    long_texts: bool = False
    """The rows are long texts, so dense columns, and widths above base_width, need a clear gain."""
    dense_weights: list[PositiveFloat] = []  # noqa: RUF012
    """How much each of denseCols counts, beside the others. By default, 1 each."""
    trust_dense: bool = True
    """Whether denseCols are expected to help. If not, they need a clear gain, and have no say in
    guessed labels."""
    cost: PositiveFloat = 0.5
    """C of the linear SVM that the features are scaled for."""
    class_weight_power: float | None = Field(None, ge=0, le=1)
    """That SVM weighs a class (largest class's rows / its rows) ** power. By default, validation
    chooses the power."""
