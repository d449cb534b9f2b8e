"""Settings of the stages that turn tokens into a matrix."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, StrictInt, model_validator

from featboost_spark.core.settings import Settings
from featboost_spark.core.tags import saved_as

DocumentCount = Annotated[StrictInt, Field(ge=1)] | Annotated[float, Field(ge=0, le=1)]
Length = Annotated[int, Field(ge=1, le=8)]
Kind = Literal["word", "ngram", "characters", "prefix", "lead", "size"]


@saved_as("term-settings")
class TermSettings(Settings):
    """The section `terms`: which terms there are, and how they are weighted."""

    ngram_range: tuple[Length, Length] = (1, 1)
    """The shortest and longest runs of words."""
    char_ngram_range: tuple[Length, Length] | None = None
    """The shortest and longest runs of characters within a word; its edges count as one each."""
    prefix_lengths: list[Length] = []  # noqa: RUF012
    """A word's first so many characters are terms too, as in `comp*`."""
    lead_words: int = Field(0, ge=0, le=256)
    """A document's first so many words count a second time, as in `lead:word`."""
    size_term: bool = False
    """A document's count of words is a term too, in bands such as `size:16-22`."""
    min_df: DocumentCount = 1
    """Least number, or share, of documents that hold a term."""
    max_df: DocumentCount = 1.0
    """Greatest number, or share, of documents that hold a term."""
    max_features: PositiveInt = 1_000_000
    """Keep at most this many terms, the most frequent."""
    binary: bool = False
    """Count a term once in a document."""
    sublinear_tf: bool = False
    """Use 1 + log(count)."""
    use_idf: bool = True
    """Multiply by the inverse document frequency."""
    smooth_idf: bool = True
    """Add one to each document count in the inverse document frequency."""
    norm: Literal["l1", "l2", "max"] | None = "l2"
    """What each row is divided by."""
    kind_weights: dict[Kind, PositiveFloat] | None = None
    """Apply the norm to each kind of term by itself, then multiply by these (1 where absent)."""
    dtype: Literal["float32", "float64"] = "float64"
    """Precision of the values."""

    @model_validator(mode="after")
    def _ranges_ascend(self) -> Self:
        for name in ("ngram_range", "char_ngram_range"):
            low, high = getattr(self, name) or (0, 0)
            if low > high:
                raise ValueError(f"{name} must give the shorter length first")
        return self


class EntitySettings(Settings):
    """The section `entities`."""

    min_df: DocumentCount = 2
    """Least number, or share, of documents that hold an entity."""
    max_features: PositiveInt = 100_000
    """Keep at most this many entities, the most frequent."""
