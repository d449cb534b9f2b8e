"""Raw texts as pages, which every tokeniser reads."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from featboost_spark.core.hashing import hash_rows
from featboost_spark.core.step import Step
from featboost_spark.core.tags import saved_as
from featboost_spark.errors import FeatBoostError
from featboost_spark.text.markup import visible_text


def as_pages(texts: pa.Array) -> pa.StructArray:
    """Visible text and fields, unless the column already holds them."""
    if isinstance(texts, pa.StructArray):
        return texts
    pages = visible_text(texts)
    problems = pages.field("problem")
    if problems.null_count < len(problems):
        raise FeatBoostError(f"A text is past a limit: {problems.drop_null()[0]}.")
    return pages


@saved_as("page-reader")
@dataclass(frozen=True)
class PageReader(Step):
    """A model's first step: each text's page, and the seeded hash of its visible text."""

    seed: int

    def apply(self, texts: pa.Array) -> tuple[pa.StructArray, np.ndarray]:
        pages = as_pages(texts)
        return pages, hash_rows(pages, self.seed)
