"""Settings of the word vectors' stage."""

from pydantic import NonNegativeInt

from featboost_spark.core.settings import Settings


class MeaningSettings(Settings):
    """How many columns the word vectors give, and from which table."""

    dimensions: NonNegativeInt = 128
    """The most dense columns made from word vectors. In a recipe, 0 leaves them out."""
    vectors: str | None = None
    """A file from `featboost train-vectors`, in place of the shipped English table."""
