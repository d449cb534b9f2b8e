"""One shard of the candidate pool: the documents whose hashes lie in one range."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pyarrow as pa
from scipy import sparse

from featboost_spark.core.block import HASH, ID, KEY, Block, stack_blocks
from featboost_spark.core.vectors import Matrix, as_sparse, from_vectors, to_vectors
from featboost_spark.stages.candidates import postings, similarity
from featboost_spark.stages.candidates.postings import Rows
from featboost_spark.stages.candidates.ranking import Ranking
from featboost_spark.stages.candidates.settings import CandidateSettings

ROWS = "rows"  # What is searched.
VALUES = "values"  # What candidates contribute, where that is another column.
PLACE = "place"
SHARD_BITS = 32  # A place in the pool is its shard's number, then its row there.
_PRUNED_POSTINGS = {"cosine": 300, "paper": 3000}


@dataclass(frozen=True)
class Shard:
    """`settings` are resolved: `count` is set, and `search` is not "auto"."""

    number: int
    shards: int
    documents: Block  # HASH, KEY, ID, ROWS and perhaps VALUES, in the order of the hashes.
    settings: CandidateSettings

    @staticmethod
    def of(
        number: int, shards: int, parts: Sequence[Block], settings: CandidateSettings
    ) -> "Shard":
        """Shard `number` of so many, from blocks of its documents in any order."""
        documents = without_surplus_copies(stack_blocks(parts), settings)
        documents[ROWS].sort_indices()
        return Shard(number, shards, documents, settings)

    @cached_property
    def pruned_index(self) -> postings.Postings:
        """Shards are random samples of the pool, so each takes its share of the postings."""
        most = -(-(self.settings.postings or _PRUNED_POSTINGS[self.settings.weight]) // self.shards)
        rows = postings.scaled_rows(self.documents[ROWS], self._paper)
        return postings.pruned_index(rows, self.documents[ROWS].shape[1], most, self._paper)

    @cached_property
    def _whole_index(self) -> tuple[postings.Postings, postings.DenseFeatures]:
        return postings.whole_index(self._rows, self.documents[ROWS].shape[1])

    @cached_property
    def _rows(self) -> Rows:
        return postings.scaled_rows(self.documents[ROWS], self._paper)

    @property
    def _paper(self) -> bool:
        return self.settings.weight == "paper"

    @property
    def places(self) -> np.ndarray:
        """int64[documents]: each one's place in the pool."""
        return np.arange(len(self.documents)) + (self.number << SHARD_BITS)

    def search(self, queries: Block, exact: bool = False) -> Ranking:
        """The best of this shard for each query (ROWS, HASH and perhaps KEY)."""
        count = self.settings.count or 1
        ranking = Ranking.empty(len(queries), count, self.settings.threshold)
        rows = postings.scaled_rows(queries[ROWS], self._paper)
        barred = barred_rows(self.documents, queries, self.settings.exclude_copies)
        rest = (self._paper, barred, ranking)
        if exact or self.settings.search != "pruned":
            similarity.search_exactly(rows, self._rows, self._whole_index, *rest)
        else:
            shortlist = -(-max(self.settings.shortlist, count) // self.shards) + count // 2
            similarity.search_pruned(rows, self._rows, self.pruned_index, shortlist, *rest)
        ranking.places[ranking.places >= 0] += self.number << SHARD_BITS
        return ranking

    def fetch(self, places: np.ndarray) -> Block:
        """PLACE, ID and VALUES of the documents at these places."""
        values = self.documents.columns.get(VALUES, self.documents[ROWS])
        wanted = Block(self.number, "", {ID: self.documents[ID], VALUES: values})
        return wanted.take(places & ((1 << SHARD_BITS) - 1)).with_columns({PLACE: places})

    def checksum(self) -> int:
        """A CRC of the hashes and values, the same however they were stored."""
        columns = [self.documents.columns.get(name) for name in (HASH, ROWS, VALUES)]
        arrays = [a for column in columns if column is not None for a in _arrays(column)]
        return reduce(
            lambda crc, array: zlib.crc32(np.ascontiguousarray(array).data, crc), arrays, 0
        )

    def to_table(self) -> pa.Table:
        """The documents as they are saved. `from_table` reads them."""
        columns = dict(self.documents.columns)
        columns[HASH] = columns[HASH].view(np.int64)
        vectors = {name: to_vectors(columns[name]) for name in (ROWS, VALUES) if name in columns}
        return pa.table(columns | vectors)


def barred_rows(documents: Block, queries: Block, exclude_copies: bool) -> np.ndarray:
    """[queries, 2]: the range of the documents, in hash order, that each query may not take.

    A query whose text is in the pool is that document, and not its own candidate.
    """
    hashes = documents[HASH]
    first = np.searchsorted(hashes, np.asarray(queries[HASH]), "left")
    end = np.searchsorted(hashes, np.asarray(queries[HASH]), "right")
    if not exclude_copies:
        copies = end - first
        for copy in range(1, copies.max() if KEY in queries.columns else 0):
            these = np.flatnonzero(copies > copy)
            own = these[documents[KEY][(end - copies + copy)[these]] == queries[KEY][these]]
            first[own] += copy
        end = first + (copies > 0)
    return np.column_stack([first, end])


def from_table(table: pa.Table) -> Block:
    """The documents of a saved part of the pool."""
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    matrices = {name: from_vectors(columns[name]) for name in (ROWS, VALUES) if name in columns}
    numbers = {HASH: np.array(columns[HASH]).view(np.uint64), KEY: np.array(columns[KEY])}
    return Block(0, "", columns | matrices | numbers)


def searchable(matrix: Matrix) -> sparse.csr_matrix:
    """The present features alone."""
    rows = as_sparse(matrix)
    if not rows.data.all():
        rows = rows.copy()
        rows.eliminate_zeros()
    return rows


def without_surplus_copies(documents: Block, settings: CandidateSettings) -> Block:
    """In hash order. Ties go to the first copies of a text, so later ones are never candidates."""
    order = np.lexsort((documents[KEY], documents[HASH]))
    hashes = documents[HASH][order]
    copy = np.arange(len(order)) - np.searchsorted(hashes, hashes)
    has_features = np.diff(documents[ROWS].indptr)[order] > 0
    return documents.take(order[(copy <= (settings.count or 1)) & has_features])


def _arrays(column: Matrix) -> tuple[np.ndarray, ...]:
    if isinstance(column, np.ndarray) and column.ndim == 1:
        return (column,)
    rows = searchable(column).sorted_indices()
    return rows.indptr.astype("<i8"), rows.indices.astype("<i4"), rows.data.astype("<f8")
