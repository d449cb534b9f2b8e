"""Settings of how labels are read."""

from pydantic import ConfigDict, Field

from featboost_spark.core.settings import Settings
from featboost_spark.core.tags import saved_as


@saved_as("label-settings")
class LabelSettings(Settings):
    """The section `labels`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    unlabelled: list[str] = []  # noqa: RUF012
    """Labels that mean "none yet", as `--unlabelled` gives them."""
    classes: list[str] = []  # noqa: RUF012
    """Labels that are classes, although they look like a missing value, such as "NA"."""
    separator: str | None = Field(None, min_length=1)
    """What stands between several labels in a text cell, as `--label-separator` gives it."""
    allow_joined: bool = False
    """A label such as "a,b" is one class, although "a" and "b" are labels too."""
    merge_spellings: bool = True
    """Labels that differ only in letter case or spacing are one class."""
    allow_measurements: bool = False
    """Take a column of many decimal numbers or dates as classes."""
