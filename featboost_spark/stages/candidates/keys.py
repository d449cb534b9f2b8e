"""The keys on which queries and pool documents meet, and who is listed under each.

A key is a feature with its sign. It lists only the documents that it can lift furthest, and a query
takes only its most promising keys, so a query's work is bounded whatever the pool's size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from featboost_spark.core.block import HASH, Block
from featboost_spark.core.compiled import compiled
from featboost_spark.core.hashing import scramble
from featboost_spark.core.tags import saved_as
from featboost_spark.stages.candidates.postings import scaled_rows
from featboost_spark.stages.candidates.settings import CandidateSettings
from featboost_spark.stages.candidates.shard import ROWS

# A rank is 24 bits of lateness, then 40 random bits that break ties. Low ranks are listed first.
_TIE_BITS, _LATEST = np.uint64(40), 2**24 - 1
_STEPS_A_FEATURE = 256  # The paper's lateness counts a document's features in these steps.


class Entries(NamedTuple):
    """Pool documents under their keys, without the documents."""

    keys: np.ndarray  # int32
    ranks: np.ndarray  # uint64

    @staticmethod
    def of(documents: Block, settings: CandidateSettings) -> "Entries":
        """One for each value of the documents' ROWS, in their order.

        For the cosine, the largest values rank first. The paper's weight divides by the smaller
        count of features, so there the shortest documents do.
        """
        paper = settings.weight == "paper"
        starts, keys, values = _keyed(documents[ROWS], paper)
        ranks = np.empty(len(keys), np.uint64)
        _rank(starts, keys, values, np.array(documents[HASH]), paper, ranks)
        return Entries(keys, ranks)

    @staticmethod
    def joined(parts: Sequence["Entries"]) -> "Entries":
        """The entries of all the parts."""
        return Entries(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, places: np.ndarray) -> "Entries":
        """The entries at these positions, or under this mask."""
        return Entries(self.keys[places], self.ranks[places])

    def leading(self, most: int) -> "Entries":
        """Each key's first so many, in the order of the keys and then of the ranks."""
        return Entries(*_leading(self.keys, self.ranks, most))


@saved_as("candidate-keys")
@dataclass(frozen=True)
class Keys:
    """What a pool lists under each key, in arrays that the key indexes."""

    last_ranks: np.ndarray  # uint64. Copies of a text share a rank, so they are listed together.
    lengths: np.ndarray  # int32: the documents listed.
    promise: np.ndarray  # float32. Times a query's value, it orders the query's keys.

    @staticmethod
    def summarise(entries: Entries, settings: CandidateSettings) -> tuple[np.ndarray, ...]:
        """From all the pool's entries for some keys: those keys, and the fields for each."""
        keys, ranks = entries.leading(settings.postings or 1)
        distinct, firsts, lengths = np.unique(keys, return_index=True, return_counts=True)
        # A short list costs little and leaves nobody out.
        promise = lengths**-0.25
        if settings.weight == "paper":
            sizes = (ranks >> _TIE_BITS) / _STEPS_A_FEATURE + 0.5
            promise *= np.add.reduceat(1 / sizes, firsts) / lengths
        return distinct, ranks[firsts + lengths - 1], lengths, promise

    @staticmethod
    def of(summaries: Sequence[tuple[np.ndarray, ...]], width: int) -> "Keys":
        """From the results of `summarise`, for rows of `width` features."""
        fields = [np.zeros(2 * width, kind) for kind in (np.uint64, np.int32, np.float32)]
        for keys, *columns in summaries:
            for field, column in zip(fields, columns, strict=True):
                field[keys] = column
        return Keys(*fields)

    def listing(self, documents: Block, settings: CandidateSettings) -> sparse.csr_matrix:
        """bool[pool documents, keys]: where each is listed."""
        keys, ranks = Entries.of(documents, settings)
        return self._matrix(documents[ROWS].indptr, keys, ranks <= self.last_ranks[keys])

    def chosen_by(self, rows: sparse.csr_matrix, settings: CandidateSettings) -> sparse.csr_matrix:
        """bool[queries, keys]: each query's best keys, until they list `settings.pairs`."""
        starts, keys, values = _keyed(rows, settings.weight == "paper")
        pairs, chosen = settings.pairs or 1, np.zeros(len(keys), bool)
        # Each key may cost a message, so their number is bounded too.
        most = 2 * -(-pairs // (settings.postings or 1))
        _choose(starts, keys, values * self.promise[keys], self.lengths, most, pairs, chosen)
        return self._matrix(starts, keys, chosen)

    def _matrix(self, starts: np.ndarray, keys: np.ndarray, kept: np.ndarray) -> sparse.csr_matrix:
        shape = len(starts) - 1, len(self.lengths)
        matrix = sparse.csr_matrix((kept, keys, starts), shape, copy=True)
        matrix.eliminate_zeros()
        return matrix


def _keyed(rows: sparse.csr_matrix, paper: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each row starts, and each value's key and scaled size."""
    starts, columns, values = scaled_rows(rows, paper)
    # Rounded, so that the order of a row's features cannot sway a choice.
    return starts, 2 * columns.view(np.int32) + (values < 0), np.abs(values).astype(np.float32)


@compiled
def _rank(
    starts: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    hashes: np.ndarray,
    paper: bool,
    ranks: np.ndarray,
) -> None:
    for row in range(len(hashes)):
        size = starts[row + 1] - starts[row]
        for at in range(starts[row], starts[row + 1]):
            late = (size - values[at] / 2) * _STEPS_A_FEATURE if paper else (1 - values[at]) * 2**24
            tie = scramble(hashes[row] + np.uint64(keys[at])) >> (np.uint64(64) - _TIE_BITS)
            ranks[at] = np.uint64(min(late, _LATEST)) << _TIE_BITS | tie


@compiled
def _leading(keys: np.ndarray, ranks: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    counts = np.bincount(keys)
    starts = np.cumsum(counts)
    grouped = np.empty(len(keys), np.uint64)
    for at in range(len(keys)):
        starts[keys[at]] -= 1
        grouped[starts[keys[at]]] = ranks[at]
    kept_keys, kept_ranks, kept = np.empty_like(keys), np.empty_like(ranks), 0
    for key in np.flatnonzero(counts):
        own = grouped[starts[key] : starts[key] + counts[key]]
        for rank in np.sort(np.partition(own, most)[:most] if len(own) > most else own):
            kept_keys[kept], kept_ranks[kept] = key, rank
            kept += 1
    return kept_keys[:kept], kept_ranks[:kept]


@compiled
def _choose(
    starts: np.ndarray,
    keys: np.ndarray,
    merits: np.ndarray,
    lengths: np.ndarray,
    most: int,
    pairs: int,
    chosen: np.ndarray,
) -> None:
    for query in range(len(starts) - 1):
        listed = 0
        for _ in range(most):
            best, merit = -1, 0.0
            for at in range(starts[query], starts[query + 1]):
                ties = merits[at] == merit and best >= 0 and keys[at] < keys[best]
                if (merits[at] > merit or ties) and not chosen[at]:
                    best, merit = at, merits[at]
            if best < 0 or listed >= pairs:
                break
            chosen[best] = True
            listed += lengths[keys[best]]
