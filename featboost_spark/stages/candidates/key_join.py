"""The search as a join on keys: queries and pool documents meet in the tasks of their keys."""

import math
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from featboost_spark.core.block import Block, stack_blocks
from featboost_spark.engine.dataset import Dataset
from featboost_spark.stages.candidates.key_range import KEYS, KeyRange, listed_documents, with_keys
from featboost_spark.stages.candidates.keys import Entries, Keys
from featboost_spark.stages.candidates.ranking import Answer
from featboost_spark.stages.candidates.settings import CandidateSettings
from featboost_spark.stages.candidates.shard import ROWS, Shard

_ROW = "row"  # A query's position in its block.
_PAIRS_A_SENT_ROW = 30  # Sending a document costs about as much as weighing so many pairs.
_LEAST_PAIRS_A_TASK = 15_000_000
LEAST_TASKS_ALLOWED = 32  # However few the cores, so that a task's lists fit in memory.
_VALUES_A_SEARCH = 4_000_000
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples spread evenly over [0, 1).


@dataclass(frozen=True)
class Layout:
    """The keys side by side on a line, each as long as its work. Task t does [t, t + 1).

    So tasks are equal whatever is asked: a key that many queries take spans several tasks, each
    of which gets its whole list and a share of those queries.
    """

    bounds: np.ndarray  # [keys + 1]
    tasks: int

    @staticmethod
    def of(askers: np.ndarray, lengths: np.ndarray, most_tasks: int) -> "Layout":
        """For keys that so many queries take, and that list so many documents."""
        work = askers * (lengths + _PAIRS_A_SENT_ROW) + (askers > 0) * lengths * _PAIRS_A_SENT_ROW
        ends = np.concatenate([[0], np.cumsum(work)])
        tasks = min(math.ceil(ends[-1] / _LEAST_PAIRS_A_TASK), most_tasks) or 1
        return Layout(ends * (tasks / (ends[-1] + 1)), tasks)

    def send_queries(self, queries: Block) -> Iterator[tuple[int, Block]]:
        """Each task's queries, with its own KEYS alone."""
        rows, keys = queries[KEYS].nonzero()
        start, end = self.bounds[keys], self.bounds[keys + 1]
        along = (rows + queries.number) * _GOLDEN % 1
        return _by_task(queries, rows, keys, np.minimum(start + along * (end - start), end))

    def send_documents(self, documents: Block) -> Iterator[tuple[int, Block]]:
        """Each task's documents, likewise. Keys that no query takes are left out."""
        rows, keys = documents[KEYS].nonzero()
        start, end = self.bounds[keys], self.bounds[keys + 1]
        spans = np.where(end > start, end.astype(int) - start.astype(int) + 1, 0)
        firsts = start.astype(int) - (np.cumsum(spans) - spans)
        tasks = np.repeat(firsts, spans) + np.arange(spans.sum())
        return _by_task(documents, np.repeat(rows, spans), np.repeat(keys, spans), tasks)


def find_keys(pool: Dataset[Shard], settings: CandidateSettings, width: int) -> Keys:
    """What each key lists. Only ranks are shuffled."""
    parts = pool.partitions

    def offer(shard: Shard) -> Iterator[tuple[int, Entries]]:
        entries = Entries.of(shard.documents, settings).leading(settings.postings or 1)
        for part, own in Block(0, "", entries._asdict()).split(entries.keys // 2 % parts):
            yield part, Entries(**own.columns)

    offers = pool.flat_map(offer).group(parts)
    summaries = offers.map(lambda group: Keys.summarise(Entries.joined(group[1]), settings))
    return Keys.of(summaries.collect(), width)


def search_by_keys(
    pool: Dataset[Shard], keys: Keys, settings: CandidateSettings, queries: Dataset[Block]
) -> Dataset[tuple[int, Answer]]:
    """Rankings of parts of the pool, each under the number of the block of queries it is for."""
    cluster = queries.cluster
    shared = cluster.share(keys)

    def prepare(block: Block) -> Block:
        return with_keys(block, shared.value, settings).with_columns({_ROW: np.arange(len(block))})

    def search(documents: list[Block], arrivals: Iterable[Block]) -> Iterator[tuple[int, Answer]]:
        if not documents:
            return
        listed = KeyRange(documents, settings)
        for parts in _in_batches(arrivals):
            ranking, end = listed.search(stack_blocks(parts)), 0
            for part in parts:
                yield part.number, (part[_ROW], ranking.of_rows(end, end := end + len(part)))

    asking = queries.map(prepare).cache()
    askers = asking.map(lambda block: (block.number, _askers(block))).reduce(operator.add)
    most = max(LEAST_TASKS_ALLOWED, queries.partitions, pool.partitions, cluster.cores)
    counts = np.zeros(len(keys.lengths), np.int64) if askers is None else askers.toarray()[0]
    layout = cluster.share(Layout.of(counts, keys.lengths, most))
    documents = pool.flat_map(
        lambda shard: layout.value.send_documents(listed_documents(shard, shared.value))
    )
    sent = asking.flat_map(lambda block: layout.value.send_queries(block))
    return sent.stream_past(documents, layout.value.tasks, search)


def _in_batches(queries: Iterable[Block]) -> Iterator[list[Block]]:
    """Many queries at a time, since each search indexes anew the lists that it needs."""
    batch, values = [], 0
    for part in queries:
        batch.append(part)
        values += part[ROWS].nnz
        if values >= _VALUES_A_SEARCH:
            yield batch
            batch, values = [], 0
    if batch:
        yield batch


def _askers(queries: Block) -> sparse.csr_matrix:
    """[1, keys]: how many of the queries take each key."""
    return sparse.csr_matrix(queries[KEYS].getnnz(axis=0)[None], dtype=np.int64)


def _by_task(
    block: Block, rows: np.ndarray, keys: np.ndarray, positions: np.ndarray
) -> Iterator[tuple[int, Block]]:
    """Entry i puts a row under a key, at a position on the line. `rows` must be ascending."""
    others = block.select(*block.columns.keys() - {KEYS})
    tasks = positions.astype(np.min_scalar_type(int(positions.max(initial=0))))  # Sorts faster.
    for task, own in Block(0, "", {_ROW: rows, KEYS: keys}).split(tasks):
        firsts = np.flatnonzero(np.diff(own[_ROW], prepend=-1))
        entries = np.ones(len(own), bool), own[KEYS], np.append(firsts, len(own))
        taken = sparse.csr_matrix(entries, (len(firsts), block[KEYS].shape[1]))
        yield task, others.take(own[_ROW][firsts]).with_columns({KEYS: taken})
