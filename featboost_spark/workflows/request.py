"""What a command was asked to do. Importing this starts nothing and loads no heavy library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from featboost_spark.io.columns import Columns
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
    features_from: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # Those given, for `features_from`.
    relabel: tuple[str, ...] = ()
    conf: tuple[str, ...] = ()  # Spark's settings, as KEY=VALUE.

    @property
    def sources(self) -> list[str]:
        """The input, then the test input if there is one."""
        return [self.input, *filter(None, [self.test])]
