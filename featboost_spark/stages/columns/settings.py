"""Settings of the columns beside the text."""

from typing import Literal

from pydantic import PositiveInt

from featboost_spark.core.settings import Settings

Kind = Literal["number", "category", "date", "vector"]


class ColumnSettings(Settings):
    """The section `columns`."""

    types: dict[str, Kind] = {}  # noqa: RUF012
    """What a column is, by its name, where its values would suggest something else."""
    date_formats: dict[str, str] = {}  # noqa: RUF012
    """How a column's dates are written, by its name, such as "%d/%m/%Y"."""
    most_categories: PositiveInt = 1000
    """The commonest values of a category that get a feature each. The others share one."""
