"""The steps from a text to its words, or to its phrases."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.errors import FeatBoostError
from featboost_spark.kernels.hashing import string_bytes
from featboost_spark.kernels.steps import Step
from featboost_spark.settings.terms import TokenSettings
from featboost_spark.text.markup import visible_text
from featboost_spark.text.phrase_model import PhraseModel
from featboost_spark.text.phrases import extract_phrases
from featboost_spark.text.words import split_words


def as_pages(texts: pa.Array) -> pa.StructArray:
    """Visible text and fields, unless the column already holds them."""
    if isinstance(texts, pa.StructArray):
        return texts
    pages = visible_text(texts)
    problems = pages.field("problem")
    if problems.null_count < len(problems):
        raise FeatBoostError(f"A text is past a limit: {problems.drop_null()[0]}.")
    return pages


@dataclass(frozen=True)
class Words(Step):
    settings: TokenSettings  # Its stop words are spelled out.

    def apply(self, texts: pa.Array) -> pa.ListArray:
        pages = as_pages(texts)
        fields = {
            f"{name}:": self._split(pages.field(name))
            for name in self.settings.fields
            if np.ptp(string_bytes(pages.field(name))[1])
        }
        words = self._split(pages.field("text"))
        return _joined({"": words} | fields) if fields else words

    def _split(self, texts: pa.StringArray) -> pa.ListArray:
        words = split_words(texts, self.settings.style, self.settings.lowercase)
        if not self.settings.stop_words:
            return words
        stopped = pc.is_in(words.values.dictionary, pa.array(self.settings.stop_words))
        kept = ~stopped.to_numpy(zero_copy_only=False)[words.values.indices.to_numpy()]
        offsets = np.concatenate([[0], np.cumsum(kept)])[words.offsets.to_numpy()]
        return pa.ListArray.from_arrays(offsets.astype(np.int32), words.values.filter(kept))


def _joined(lists: dict[str, pa.ListArray]) -> pa.ListArray:
    """Each row's lists end to end, with each list's prefix on its words."""
    dictionaries: list[pa.Array] = []
    numbers, rows = [], []
    for prefix, words in lists.items():
        numbers.append(words.values.indices.to_numpy() + sum(map(len, dictionaries)))
        dictionaries.append(pc.binary_join_element_wise(prefix, words.values.dictionary, ""))
        rows.append(pc.list_parent_indices(words).to_numpy())
    order = np.argsort(np.concatenate(rows), kind="stable")
    values = pa.DictionaryArray.from_arrays(
        np.concatenate(numbers)[order], pa.concat_arrays(dictionaries)
    )
    return pa.ListArray.from_arrays(sum(w.offsets.to_numpy() for w in lists.values()), values)


@dataclass(frozen=True)
class Phrases(Step):
    weights: bytes

    @cached_property
    def _model(self) -> PhraseModel:
        return PhraseModel.from_bytes(self.weights)

    def apply(self, texts: pa.Array) -> pa.ListArray:
        return extract_phrases(as_pages(texts).field("text"), self._model)
