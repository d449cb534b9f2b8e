"""What a command was asked to do. Importing this starts nothing and loads no heavy library."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from featboost_spark.errors import FeatBoostError
from featboost_spark.io.columns import Columns, loose
from featboost_spark.recipes.loading import load_recipe


@dataclass(frozen=True)
class Request:
    """The options that the commands share, checked and ready to use."""

    input: str
    out: str
    test: str | None = None
    recipe: Any = field(default_factory=load_recipe)  # A subclass of `Recipe`.
    columns: Columns = field(default_factory=Columns)
    encoding: str | None = None
    seed: int = 0
    master: str | None = None
    overwrite: bool = False
    side: tuple[str, ...] = ()  # The columns that become features. `columns.side` also has `time`.
    time: str | None = None
    features_from: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # Those given, for `features_from`.
    relabel: tuple[str, ...] = ()
    conf: tuple[str, ...] = ()  # Spark's settings, as KEY=VALUE.

    def with_side(self, side: Sequence[str], time: str | None) -> "Request":
        """This request with columns beside the text, and the column of `--time`."""
        columns = replace(self.columns, side=columns_beside(self.columns, side, time))
        return replace(self, side=tuple(dict.fromkeys(side)), time=time, columns=columns)

    @property
    def sources(self) -> list[str]:
        """The input, then the test input if there is one."""
        return [self.input, *filter(None, [self.test])]


def columns_beside(columns: Columns, side: Sequence[str], time: str | None) -> tuple[str, ...]:
    """The columns to read for these features and this time. What cannot work is refused."""
    if time and columns.group:
        raise FeatBoostError("--time and --group both decide the split. Give one of them.")
    for name in side:
        if loose(name) == loose(columns.label or "label"):
            raise FeatBoostError(f"--column {name} is the label itself. Leave it out.")
    return tuple(dict.fromkeys(filter(None, [*side, time])))
