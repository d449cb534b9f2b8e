"""Term statistics that add up over blocks, and the choice of a vocabulary from them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from featboost_spark.core.key_table import KeyTable
from featboost_spark.stages.terms.ngrams import Ngrams
from featboost_spark.stages.terms.settings import TermSettings


class Tally(NamedTuple):
    """One entry a term."""

    keys: np.ndarray
    documents: np.ndarray
    occurrences: np.ndarray
    origins: np.ndarray  # A block's number (high half) and a place in its `Ngrams.keys`.

    def take(self, terms: np.ndarray) -> "Tally":
        """The terms at these positions, or under this mask."""
        return Tally(*(column[terms] for column in self))


def tally_terms(tokens: pa.ListArray, settings: TermSettings, block_number: int) -> Tally:
    """The distinct terms of one block's tokens, with their counts."""
    ngrams = Ngrams(tokens, settings)
    table = KeyTable(ngrams.keys)
    width = len(table.firsts)
    counts = ngrams.count(table.numbers, width)
    documents = np.bincount(counts.indices, minlength=width)
    occurrences = documents if settings.binary else np.bincount(counts.indices, counts.data, width)
    tally = Tally(
        ngrams.keys[table.firsts],
        documents.astype(np.int32),
        occurrences.astype(np.int64),
        (block_number << 32) + table.firsts,
    )
    return tally if documents.all() else tally.take(documents > 0)


def merge_tallies(tallies: Sequence[Tally]) -> Tally:
    """One entry for each term of any tally, with its counts summed."""
    if len(tallies) == 1:
        return tallies[0]
    every = concatenate_tallies(tallies)
    table = KeyTable(every.keys)
    return every.take(table.firsts)._replace(
        documents=np.bincount(table.numbers, every.documents).astype(np.int32),
        occurrences=np.bincount(table.numbers, every.occurrences).astype(np.int64),
    )


def concatenate_tallies(tallies: Sequence[Tally]) -> Tally:
    """Tallies of different terms, one after another."""
    return Tally(*map(np.concatenate, zip(*tallies, strict=True)))


def within_document_limits(tally: Tally, settings: TermSettings, documents: int) -> Tally:
    """The terms within `min_df` and `max_df`, in a corpus of so many documents."""
    least, most = (
        limit if isinstance(limit, int) else limit * documents
        for limit in (settings.min_df, settings.max_df)
    )
    return tally.take(np.flatnonzero((tally.documents >= least) & (tally.documents <= most)))


def most_frequent(tally: Tally, count: int) -> Tally:
    """The most frequent terms first; ties follow the keys."""
    by_key = np.argsort(tally.keys)
    return tally.take(by_key[np.argsort(-tally.occurrences[by_key], kind="stable")[:count]])


def inverse_document_frequency(tally: Tally, settings: TermSettings, documents: int) -> np.ndarray:
    """float64[terms], as scikit-learn has it; all ones without `use_idf`."""
    if not settings.use_idf:
        return np.ones(len(tally.keys))
    return np.log((documents + settings.smooth_idf) / (tally.documents + settings.smooth_idf)) + 1
