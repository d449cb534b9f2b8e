"""A whole fitted run: from texts to features and predictions."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from featboost_spark.core.block import HASH, TEXT, Column
from featboost_spark.core.step import Link, Step, describe_column, needed_links
from featboost_spark.core.tags import saved_as
from featboost_spark.core.target import Target
from featboost_spark.errors import FeatBoostError

FEATURES, CANDIDATES, PREDICTION, SCORES = "features", "candidates", "prediction", "rawPrediction"


@saved_as("model")
@dataclass(frozen=True)
class Model(Step):
    """The steps of a run, in order. Spark and `load` apply the same ones."""

    reader: Step  # Texts to the columns TEXT and HASH.
    links: list[Link]
    target: Target  # Without classes when the run had no labels, and so has no classifier.
    seed: int
    columns: dict[str, Any]  # The run's text, label and id columns: the defaults for new input.

    @property
    def outputs(self) -> set[str]:
        """The names of all the columns that the links write."""
        return {name for link in self.links for name in link.outputs}

    @property
    def fillings(self) -> dict[int, Any]:
        """The steps that need a pool, by their place among the links."""
        return {place: link.step for place, link in enumerate(self.links) if link.step.needs_pool}

    @property
    def classifier(self) -> Any:
        """The step from features to scores. A run without labels has none, which is an error."""
        if not self.target:
            raise FeatBoostError(
                "This run had no labels, so it has features but no classifier. Use transform."
            )
        return next(link.step for link in self.links if SCORES in link.outputs)

    def start(self, texts: pa.Array) -> dict[str, Column]:
        """The columns that the first links read."""
        return dict(zip((TEXT, HASH), self.reader.apply(texts), strict=True))

    def compute(self, texts: pa.Array, wanted: Iterable[str]) -> dict[str, Column]:
        """The wanted columns for these texts, with the columns that they are made from."""
        columns = self.start(texts)
        for link in needed_links(self.links, wanted):
            columns |= link.apply(columns)
        return columns

    def apply(self, texts: pa.Array) -> tuple[Column, ...]:
        return self.results(self.compute(texts, self.outputs & {FEATURES, PREDICTION}))

    def results(self, columns: dict[str, Column]) -> tuple[Column, ...]:
        """Features, predicted labels and their scores. Without a classifier, the last are null."""
        features = columns[FEATURES]
        if not self.target:
            rows = features.shape[0]
            return features, pa.nulls(rows, pa.string()), pa.nulls(rows, pa.float64())
        labels = self.target.decode(columns[PREDICTION])
        return features, labels, pa.array(columns[SCORES].max(axis=1).astype(np.float64))

    def describe(self, texts: None = None) -> pa.Table:
        return describe_column(self.links, FEATURES)
