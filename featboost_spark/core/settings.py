"""What all settings share."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from featboost_spark.errors import FeatBoostError


class Settings(BaseModel):
    """A stage's settings. Each field is also a recipe key and, in camel case, a Spark Param."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


S = TypeVar("S", bound=Settings)


def invalid_settings(error: ValidationError, earlier: tuple[str, ...] = ()) -> FeatBoostError:
    """Every problem in one message, each with the name of the setting to change."""
    problems: dict[str, str] = {}
    for problem in error.errors():
        # A union reports once for each of its members, under the member's type.
        name = ".".join(part for part in problem["loc"] if _is_setting(part))  # type: ignore[misc]
        message = problem["msg"].removeprefix("Value error, ")
        problems.setdefault(name, f"{name}={problem['input']!r}: {message}" if name else message)
    return FeatBoostError("Invalid settings: " + "; ".join([*earlier, *problems.values()]) + ".")


def _is_setting(part: str | int) -> bool:
    return isinstance(part, str) and part.isidentifier() and part not in ("int", "float", "str")


def changed(settings: S, values: Mapping[str, Any]) -> S:
    """A copy with other values, under dotted keys such as `terms.min_df`. They are not checked."""
    for key, value in values.items():
        name, _, rest = key.partition(".")
        value = changed(getattr(settings, name), {rest: value}) if rest else value
        settings = settings.model_copy(update={name: value})
    return settings
