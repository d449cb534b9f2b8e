"""Raw texts as pages, which every tokeniser reads. This is the one place that normalises text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.hashing import hash_rows
from featboost_spark.core.step import Step
from featboost_spark.core.tags import saved_as
from featboost_spark.errors import FeatBoostError
from featboost_spark.text.markup import MAX_DOCUMENT_BYTES, plain_pages, visible_text
from featboost_spark.text.normalising import normalise, normalise_text

_SURROGATE = re.compile("[\ud800-\udfff]")


class PlainPage(NamedTuple):
    """A column of one page that has only its text, as a plain form of `core.plain`."""

    text: str

    def standard(self) -> pa.StructArray:
        """As `read_pages` gives it."""
        return plain_pages(pa.array([self.text], pa.string()))


def join_texts(parts: Sequence[pa.StringArray]) -> pa.StringArray:
    """Several text columns as one, with a blank line between a row's non-empty parts."""
    text = parts[0].fill_null("")
    for part in (part.fill_null("") for part in parts[1:]):
        either_empty = pc.or_(pc.equal(text, ""), pc.equal(part, ""))
        text = pc.binary_join_element_wise(text, part, pc.if_else(either_empty, "", "\n\n"))
    return text


def read_pages(texts: pa.Array, normalised: bool = True) -> pa.StructArray:
    """`visible_text`, with every field normalised.

    With `normalised` false, texts are read as models of format 1 were trained to read them.
    """
    pages = visible_text(texts, keep_prose=normalised)
    if not normalised:
        return pages
    *spelled, problems = before = pages.flatten()
    after = [*map(normalise, spelled), problems]
    if all(new is old for new, old in zip(after, before, strict=True)):
        return pages
    return pa.StructArray.from_arrays(after, fields=list(pages.type))


def as_pages(texts: pa.Array, normalised: bool = True) -> pa.StructArray:
    """`read_pages`, unless the column already holds pages. A text past a limit is an error."""
    if isinstance(texts, pa.StructArray):
        return texts
    pages = read_pages(texts, normalised)
    problems = pages.field("problem")
    if problems.null_count < len(problems):
        raise FeatBoostError(f"A text is past a limit: {problems.drop_null()[0]}.")
    return pages


@saved_as("page-reader")
@dataclass(frozen=True)
class PageReader(Step):
    """A model's first step: each text's page, and the seeded hash of its visible text."""

    seed: int
    normalised: bool = True

    def apply(self, texts: pa.Array) -> tuple[pa.StructArray, np.ndarray]:
        pages = as_pages(texts, self.normalised)
        return pages, hash_rows(pages, self.seed)

    def plain_page(self, text: Any) -> PlainPage | None:
        """The text's page, or None unless it is a valid string that can hold no markup."""
        if type(text) is not str or "<" in text or 4 * len(text) > MAX_DOCUMENT_BYTES:
            return None
        if not text.isascii() and _SURROGATE.search(text):
            return None
        return PlainPage(normalise_text(text) if self.normalised else text)
