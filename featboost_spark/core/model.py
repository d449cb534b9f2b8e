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

    @cached_property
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

    def start_one(self, text: Any) -> dict[str, Column] | None:
        """As `start`, for one text and far sooner. None where that needs more than a plain page."""
        if self.side_names or self.fillings:
            return None
        page = self.reader.plain_page(text)  # type: ignore[attr-defined]
        return page and {TEXT: page}

    def compute(self, texts: pa.Array, wanted: Iterable[str]) -> dict[str, Column]:
        """`complete`, from these texts."""
        return self.complete(self.start(texts), wanted)

    def complete(self, columns: dict[str, Column], wanted: Iterable[str]) -> dict[str, Column]:
        """The columns of `start`, extended by the links until they hold the wanted ones.

        The others that were made on the way may be in the forms of `core.plain`.
        """
        wanted = tuple(wanted)
        if wanted not in self._needed:
            self._needed[wanted] = needed_links(self.links, wanted)
        for link in self._needed[wanted]:
            columns |= link.apply_plain(columns)
        return columns | {name: standard(columns[name]) for name in wanted}

    @cached_property
    def _needed(self) -> dict[tuple[str, ...], list[Link]]:
        return {}

    def apply(self, texts: pa.Array) -> Column:
        """The texts' features."""
        return self.compute(texts, [FEATURES])[FEATURES]

    def describe(self, texts: None = None) -> pa.Table:
        return describe_column(self.links, FEATURES)
