"""The steps from a text to its words, or to its phrases."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.hashing import string_bytes
from featboost_spark.core.plain import Tokens
from featboost_spark.core.step import Step
from featboost_spark.core.tags import saved_as
from featboost_spark.stages.tokens.settings import TokenSettings
from featboost_spark.text.pages import PlainPage, as_pages
from featboost_spark.text.phrase_model import PhraseModel
from featboost_spark.text.phrases import extract_phrases
from featboost_spark.text.words import split_words, words_of


@saved_as("words")
@dataclass(frozen=True)
class Words(Step):
    """Texts or pages to lists of words."""

    settings: TokenSettings  # Its stop words are spelled out.
    normalised: bool = True  # For raw texts. In a model, its reader has made the pages.

    def apply(self, texts: pa.Array) -> pa.ListArray:
        pages = as_pages(texts, self.normalised)
        fields = {
            f"{name}:": self._split(pages.field(name))
            for name in self.settings.fields
            if np.ptp(string_bytes(pages.field(name))[1])
        }
        words = self._split(pages.field("text"))
        return _joined({"": words} | fields) if fields else words

    def apply_plain(self, texts: Any) -> pa.ListArray | Tokens:
        if isinstance(texts, PlainPage) and not self.settings.stop_words:
            return words_of(texts.text, self.settings.style, self.settings.lowercase)
        return super().apply_plain(texts)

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


@saved_as("phrases")
@dataclass(frozen=True)
class Phrases(Step):
    """Texts or pages to lists of noun phrases."""

    weights: bytes
    normalised: bool = True

    @cached_property
    def _model(self) -> PhraseModel:
        return PhraseModel.from_bytes(self.weights)

    def apply(self, texts: pa.Array) -> pa.ListArray:
        return extract_phrases(as_pages(texts, self.normalised).field("text"), self._model)
