"""Settings of the stages that split text into words or phrases."""

from typing import Literal

from featboost_spark.core.settings import Settings
from featboost_spark.core.tags import saved_as


@saved_as("token-settings")
class TokenSettings(Settings):
    """The section `tokens`."""

    style: Literal["plain", "rich"] = "plain"
    """"plain" is scikit-learn's tokens; "rich" adds single letters, !, ? and emoji, and splits
    scripts that have no spaces."""
    lowercase: bool = True
    """Fold letter case."""
    stop_words: Literal["english"] | list[str] = []  # noqa: RUF012
    """Words to drop: a list, or "english" for scikit-learn's."""
    fields: list[Literal["title", "headings", "links"]] = []  # noqa: RUF012
    """Parts of an HTML page whose words count a second time, as in `title:word`."""


class PhraseSettings(Settings):
    """The section `phrases`."""

    weights: str | None = None
    """A file from `featboost train-chunker`, in place of the shipped weights."""


class _RawTextSettings(Settings):
    normalise: bool = True
    """Give equivalent spellings of a text the same tokens, as a run does."""


class WordTokenizerSettings(TokenSettings, _RawTextSettings):
    """The Params of the single stage, which reads raw text."""


class PhraseExtractorSettings(PhraseSettings, _RawTextSettings):
    """The Params of the single stage, which reads raw text."""
