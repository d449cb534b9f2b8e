"""A whole fitted run: from texts to features and predictions."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from featboost_spark.errors import FeatBoostError
from featboost_spark.kernels.block import HASH, Column
from featboost_spark.kernels.filling import Filling
from featboost_spark.kernels.hashing import hash_rows
from featboost_spark.kernels.steps import Link, Step, describe_column, needed_links
from featboost_spark.text.tokenising import as_pages

FEATURES, CANDIDATES, PREDICTION, SCORES = "features", "candidates", "prediction", "rawPrediction"


@dataclass(frozen=True)
class TextPipeline(Step):
    links: list[Link]
    classes: list[str]  # Empty when the run had no labels, and so has no classifier.
    seed: int
    columns: dict[str, Any]  # The run's text, label and id columns: the defaults for new input.

    @property
    def outputs(self) -> set[str]:
        return {name for link in self.links for name in link.outputs}

    @property
    def fillings(self) -> dict[int, Filling]:
        """The steps that need a pool, by their place among the links."""
        steps = enumerate(link.step for link in self.links)
        return {place: step for place, step in steps if isinstance(step, Filling)}

    @property
    def classifier(self) -> Any:
        if not self.classes:
            raise FeatBoostError(
                "This run had no labels, so it has features but no classifier. Use transform."
            )
        return self.links[-1].step

    def start(self, texts: pa.Array) -> dict[str, Column]:
        """The columns that the first links read."""
        pages = as_pages(texts)
        return {"text": pages, HASH: hash_rows(pages, self.seed)}

    def compute(self, texts: pa.Array, wanted: Iterable[str]) -> dict[str, Column]:
        columns = self.start(texts)
        for link in needed_links(self.links, wanted):
            columns |= link.apply(columns)
        return columns

    def apply(self, texts: pa.Array) -> tuple[Column, ...]:
        return self.results(self.compute(texts, self.outputs & {FEATURES, PREDICTION}))

    def results(self, columns: dict[str, Column]) -> tuple[Column, ...]:
        """Features, predicted labels and their scores. Without a classifier, the last are null."""
        features = columns[FEATURES]
        if not self.classes:
            rows = features.shape[0]
            return features, pa.nulls(rows, pa.string()), pa.nulls(rows, pa.float64())
        labels = pa.array(self.classes, pa.string()).take(columns[PREDICTION])
        return features, labels, pa.array(columns[SCORES].max(axis=1).astype(np.float64))

    def describe(self, texts: None = None) -> pa.Table:
        return describe_column(self.links, FEATURES)
