"""A whole fitted run: from texts to features and predictions."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from featboost_spark.core.block import HASH, SIDE, TEXT, Column
from featboost_spark.core.plain import standard
from featboost_spark.core.step import Link, Step, describe_column, needed_links
from featboost_spark.core.tags import saved_as
from featboost_spark.core.target import Target
from featboost_spark.errors import FeatBoostError

FEATURES, CANDIDATES, PREDICTION, SCORES = "features", "candidates", "prediction", "rawPrediction"
PROBABILITIES, FAMILIARITY = "probability", "familiarity"


NO_PROBABILITIES = (
    "This model has no probabilities: it is of format 1, or was made with calibrate=false. "
    "Run again to get them; with --features-from, the features stay the same."
)


@saved_as("model")
@dataclass(frozen=True)
class Model(Step):
    """The steps of a run, in order. Spark and `load` apply the same ones."""

    reader: Step  # Texts to the columns TEXT and HASH.
    links: list[Link]
    target: Target  # Without classes when the run had no labels, and so has no classifier.
    seed: int
    columns: dict[str, Any]  # How the run read its input: the defaults for new input.
    acceptance: Any = None  # What `--min-precision` goes by, where there are probabilities.

    @property
    def outputs(self) -> set[str]:
        """The names of all the columns that the links write."""
        return {name for link in self.links for name in link.outputs}

    @property
    def side_names(self) -> tuple[str, ...]:
        """The input's columns beside the text that the features need."""
        return tuple(self.columns.get("side", ()))

    @property
    def has_probabilities(self) -> bool:
        """Whether the links give PROBABILITIES and FAMILIARITY."""
        return self.acceptance is not None

    def require_probabilities(self) -> None:
        """Refuse a model without a classifier, or without calibration."""
        if self.classifier and not self.has_probabilities:
            raise FeatBoostError(NO_PROBABILITIES)

    @property
    def fillings(self) -> dict[int, Any]:
        """The steps that need a pool, by their place among the links."""
        return {place: link.step for place, link in enumerate(self.links) if link.step.needs_pool}

    @cached_property
    def classifier(self) -> Any:
        """The step from features to scores. A run without labels has none, which is an error."""
        if not self.target:
            raise FeatBoostError(
                "This run had no labels, so it has features but no classifier. Use transform."
            )
        return next(link.step for link in self.links if SCORES in link.outputs)

    def start(self, texts: pa.Array, side: pa.Table | None = None) -> dict[str, Column]:
        """The columns that the first links read. `side` has the columns of `side_names`."""
        columns = dict(zip((TEXT, HASH), self.reader.apply(texts), strict=True))
        return columns if side is None else columns | {SIDE: side}

    def compute(self, texts: pa.Array, wanted: Iterable[str]) -> dict[str, Column]:
        """The wanted columns for these texts, with the columns that they are made from."""
        return self.complete(self.start(texts), wanted)

    def complete(self, columns: dict[str, Column], wanted: Iterable[str]) -> dict[str, Column]:
        """The columns of `start`, extended by the links until they hold the wanted ones."""
        for link in needed_links(self.links, wanted):
            columns |= link.apply(columns)
        return columns

    def compute_one(self, text: str, wanted: str) -> Column | None:
        """One column for one text, without the overhead of a batch. None if that cannot be."""
        if wanted not in self._chains:
            links = needed_links(self.links, [wanted])
            text_alone = not any({HASH, SIDE}.intersection(link.inputs) for link in links)
            self._chains[wanted] = links if text_alone else []
        page = self.reader.plain_page(text) if self._chains[wanted] else None  # type: ignore[attr-defined]
        if page is None:
            return None
        columns = {TEXT: page}
        for link in self._chains[wanted]:
            columns |= link.named(link.step.apply_plain(*[columns[name] for name in link.inputs]))
        return standard(columns[wanted])

    @cached_property
    def _chains(self) -> dict[str, list[Link]]:
        return {}

    def apply(self, texts: pa.Array) -> Column:
        """The texts' features."""
        return self.compute(texts, [FEATURES])[FEATURES]

    def describe(self, texts: None = None) -> pa.Table:
        return describe_column(self.links, FEATURES)
