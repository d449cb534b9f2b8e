"""What a command was asked to do. Importing this starts nothing and loads no heavy library."""

from dataclasses import dataclass, field

from featboost_spark.corpus.columns import Columns
from featboost_spark.recipe import Recipe


@dataclass(frozen=True)
class Request:
    input: str
    out: str
    test: str | None = None
    recipe: Recipe = field(default_factory=Recipe)
    columns: Columns = field(default_factory=Columns)
    encoding: str | None = None
    seed: int = 0
    master: str | None = None
    overwrite: bool = False

    @property
    def sources(self) -> list[str]:
        return [self.input, *filter(None, [self.test])]
