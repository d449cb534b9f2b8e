"""The step that fills a document's features from its candidates (the paper's equation 5)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pyarrow as pa
from scipy import sparse

from featboost_spark.core.block import HASH, ID, Block, stack_blocks
from featboost_spark.core.hashing import distinct
from featboost_spark.core.step import Step
from featboost_spark.core.tags import saved_as
from featboost_spark.core.vectors import Matrix, as_dense, as_sparse
from featboost_spark.stages.candidates.key_range import KeyRange, listed_documents, with_keys
from featboost_spark.stages.candidates.keys import Keys
from featboost_spark.stages.candidates.ranking import Answer, Ranking, merge_answers
from featboost_spark.stages.candidates.settings import FillingSettings
from featboost_spark.stages.candidates.shard import (
    PLACE,
    ROWS,
    SHARD_BITS,
    VALUES,
    Shard,
    searchable,
)

CANDIDATE_LISTS = pa.list_(pa.struct([("id", pa.string()), ("weight", pa.float64())]))


@saved_as("candidate-filling")
@dataclass(frozen=True)
class Filling(Step):
    """The pool is stored apart. Spark joins its shards; plain Python gets them by `with_pool`."""

    needs_pool: ClassVar[bool] = True

    settings: FillingSettings  # Resolved, as a shard's are.
    shards: int
    checksums: dict[str, int]  # By the number of each shard that has documents.
    pool_values: int
    width: int
    keys: Keys | None = None  # For the join on keys.

    def apply(
        self, rows: Matrix, hashes: np.ndarray, own: Matrix | None = None
    ) -> tuple[Matrix, pa.ListArray]:
        pool: dict[int, Shard] = self.__dict__["pool"]
        queries = Block(0, "", {ROWS: searchable(rows), HASH: hashes})
        if self.keys and pool:
            found = [self._all_keys.search(with_keys(queries, self.keys, self.settings))]
        else:
            found = [shard.search(queries) for shard in pool.values()]
        ranking = self.best_of(len(hashes), ((np.arange(len(hashes)), part) for part in found))
        fetched = [pool[number].fetch(places) for number, places in wanted_places(ranking)]
        return self.fill(own, ranking, self.gathered(fetched))

    @cached_property
    def _all_keys(self) -> KeyRange:
        assert self.keys
        return KeyRange([listed_documents(shard, self.keys) for shard in self.pool], self.settings)

    @property
    def has_pool(self) -> bool:
        """Whether `with_pool` has been called."""
        return "pool" in self.__dict__

    @property
    def pool(self) -> list[Shard]:
        """The shards that `with_pool` gave."""
        return list(self.__dict__["pool"].values())

    def with_pool(self, shards: Sequence[Shard]) -> "Filling":
        """This step, which can now be applied without Spark."""
        self.__dict__["pool"] = {shard.number: shard for shard in shards}
        return self

    def best_of(self, queries: int, answers: Iterable[Answer]) -> Ranking:
        """The ranking of so many queries in the whole pool, from those in its parts."""
        empty = Ranking.empty(queries, self.settings.count or 1, self.settings.threshold)
        return merge_answers(empty, answers)

    def gathered(self, fetched: Sequence[Block]) -> Block:
        """What shards gave for `wanted_places`, as one block in the order of the places."""
        nothing = {ID: pa.array([], pa.string()), VALUES: sparse.csr_matrix((0, self.width))}
        empty = Block(0, "", nothing | {PLACE: np.zeros(0, np.int64)})
        return stack_blocks(sorted(fetched, key=lambda part: part.number) or [empty])

    def fill(
        self, own: Matrix | None, ranking: Ranking, candidates: Block
    ) -> tuple[Matrix, pa.ListArray]:
        """The filled rows and the candidate lists. `candidates` are from `gathered`."""
        found = ranking.places >= 0
        weights, counts = ranking.weights[found], found.sum(axis=1)
        starts = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
        places, which = np.unique(ranking.places[found], return_inverse=True)
        if len(places) < len(candidates):
            candidates = candidates.take(candidates[PLACE].searchsorted(places))
        shares = weights
        if self.settings.average:
            shares = weights / np.repeat((ranking.weights * found).sum(axis=1), counts)
        sums = sparse.csr_matrix((shares, which, starts), (len(found), len(places)))
        listed = pa.StructArray.from_arrays([candidates[ID].take(which), weights], ["id", "weight"])
        filled = self._combine(own, sums @ candidates[VALUES])
        return filled, pa.ListArray.from_arrays(starts, listed)

    def _combine(self, own: Matrix | None, sums: Matrix) -> Matrix:
        if own is None:
            return sums
        if isinstance(own, np.ndarray):
            sums = as_dense(sums)
            return own + (sums if self.settings.combine == "add" else sums * (own == 0))
        sums = as_sparse(sums)
        if self.settings.combine == "fill":
            present = searchable(own)
            ones = sparse.csr_matrix(
                (np.ones(present.nnz), present.indices, present.indptr), own.shape
            )
            sums = sums - sums.multiply(ones)
        return sums + own

    def describe(
        self, rows: pa.Table | None, hashes: None, own: pa.Table | None = None
    ) -> pa.Table | None:
        return rows if own is None else own


def wanted_places(ranking: Ranking) -> list[tuple[int, np.ndarray]]:
    """The distinct candidates, by shard, in ascending order."""
    places = distinct(ranking.places[ranking.places >= 0])
    shards, firsts = np.unique(places >> SHARD_BITS, return_index=True)
    return list(zip(shards.tolist(), np.split(places, firsts[1:]), strict=False))


def compare_rankings(found: Ranking, exact: Ranking) -> dict[str, float]:
    """How much of the exact search's result another one found."""
    wanted = exact.places >= 0
    hits = (exact.places[:, :, None] == found.places[:, None, :]).any(axis=2)
    similarity = found.weights[found.places >= 0].sum(), exact.weights[wanted].sum()
    return {
        "recall": float(hits[wanted].mean()) if wanted.any() else 1.0,
        "similarity_share": float(similarity[0] / similarity[1]) if wanted.any() else 1.0,
    }
