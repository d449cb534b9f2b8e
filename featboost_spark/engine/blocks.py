"""Distributed blocks of rows: what stages are fitted on and applied to."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from featboost_spark.core.block import (
    HASH,
    LABEL,
    ROLES,
    TEST,
    TRAIN,
    UNLABELLED,
    Block,
    Column,
    in_order,
    stack_blocks,
)
from featboost_spark.core.hashing import draw
from featboost_spark.core.step import Link
from featboost_spark.core.target import Target
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.errors import FeatBoostError

T = TypeVar("T")

IN_A_PARTITION = 1_000_003  # A prime, so that numbers given in order spread under any modulus.


@dataclass(frozen=True)
class RowCounts:
    """How many rows there are of each role, and of each class."""

    rows: dict[str, int]
    class_counts: np.ndarray  # Of the training rows.

    def __add__(self, other: "RowCounts") -> "RowCounts":
        rows = {role: self.rows[role] + other.rows[role] for role in ROLES}
        return RowCounts(rows, self.class_counts + other.class_counts)

    @staticmethod
    def of(block: Block, target: Target) -> "RowCounts":
        """The counts of one block."""
        counts = target.counts(block[LABEL]) if block.role == TRAIN else np.zeros(len(target), int)
        rows = {role: len(block) * (role == block.role) for role in ROLES}
        return RowCounts(rows, counts)

    def only(self, roles: Iterable[str]) -> "RowCounts":
        """The counts with those of the other roles at 0."""
        rows = {role: count * (role in roles) for role, count in self.rows.items()}
        return RowCounts(rows, self.class_counts * (TRAIN in roles))


@dataclass
class Blocks:
    """A lazy table. A pass over cached blocks pays for every column: `select`, then `cache`.

    Blocks are never empty. Their content and numbers depend on the data and the seed alone.
    """

    dataset: Dataset[Block]
    columns: frozenset[str]
    target: Target
    numbers: int  # Every block's number is below this.
    known_counts: RowCounts | None = field(default=None, repr=False)

    @staticmethod
    def in_order(blocks: Dataset[Block], columns: Iterable[str], target: Target) -> "Blocks":
        """Blocks numbered as they lie, for rows that are only transformed."""

        def numbered(partition: int, arrivals: Iterable[Block]) -> Iterator[Block]:
            for place, block in enumerate(arrivals):
                yield replace(block, number=partition * IN_A_PARTITION + place)

        numbers = blocks.partitions * IN_A_PARTITION
        return Blocks(blocks.map_partitions(numbered), frozenset(columns), target, numbers)

    @property
    def cluster(self) -> Cluster:
        """Where the blocks lie, and the owner of their caches."""
        return self.dataset.cluster

    @property
    def counts(self) -> RowCounts:
        """The rows by role and class. It costs one pass after rows were dropped or moved."""
        if self.known_counts is None:
            target = self.target
            nothing = RowCounts(dict.fromkeys(ROLES, 0), np.zeros(len(target), np.int64))
            counted = self.dataset.map(lambda block: (block.number, RowCounts.of(block, target)))
            self.known_counts = counted.reduce(operator.add) or nothing
        return self.known_counts

    def count(self) -> int:
        """The number of rows."""
        return sum(self.counts.rows.values())

    @contextmanager
    def scoped(self) -> Iterator["Blocks"]:
        """The same blocks. Whatever is cached or shared from them is released on exit."""
        with self.cluster.scope() as cluster:
            yield replace(self, dataset=replace(self.dataset, cluster=cluster))

    def add(self, compute: Callable[[Block], dict[str, Column]], names: Iterable[str]) -> "Blocks":
        """The blocks with the columns that `compute` returns; `names` lists the new ones."""
        dataset = self.dataset.map(lambda block: block.with_columns(compute(block)))
        return replace(self, dataset=dataset, columns=self.columns.union(names))

    def apply(self, link: Link) -> "Blocks":
        """The blocks with a step's outputs."""
        shared = self.cluster.share(link)
        return self.add(lambda block: shared.value.apply(block.columns), filter(None, link.outputs))

    def select(self, *names: str) -> "Blocks":
        """Only these columns."""
        dataset = self.dataset.map(lambda block: block.select(*names))
        return replace(self, dataset=dataset, columns=frozenset(names))

    def drop(self, *names: str) -> "Blocks":
        """All but these columns."""
        kept = self.columns.difference(names)
        dataset = self.dataset.map(lambda block: block.select(*sorted(kept & block.columns.keys())))
        return replace(self, dataset=dataset, columns=kept)

    def of(self, *roles: str) -> "Blocks":
        """The rows of these roles."""
        counts = self.known_counts and self.known_counts.only(roles)
        dataset = self.dataset.flat_map(lambda block: [block] if block.role in roles else [])
        return replace(self, dataset=dataset, known_counts=counts)

    def without_test(self) -> "Blocks":
        """The rows that may be learned from: training and unlabelled ones."""
        return self.of(TRAIN, UNLABELLED)

    def rewrite(self, change: Callable[[Block], Iterable[Block]]) -> "Blocks":
        """Each block replaced by those that `change` gives, which may differ in rows and role."""
        dataset = self.dataset.flat_map(lambda block: filter(len, change(block)))
        return replace(self, dataset=dataset, known_counts=None)

    def where(self, keep: Callable[[Block], np.ndarray]) -> "Blocks":
        """The rows for which `keep`, a mask over a block, is true."""
        return self.rewrite(lambda block: [block.take(keep(block))])

    def sample(self, rows: int, purpose: str = "sample", only: str | None = None) -> "Blocks":
        """About this many rows (of `only` that role) by hash. Larger samples hold smaller ones."""
        share = rows / max(self.counts.rows[only] if only else self.count(), 1)
        if share >= 1:
            return self
        return self.where(lambda b: (draw(b[HASH], purpose) < share) | (b.role != (only or b.role)))

    def hold_out(self, held: Callable[[Block], np.ndarray]) -> "Blocks":
        """A validation split: these training rows become the test rows, in place of the old."""
        numbers = self.numbers

        def divide(block: Block) -> Iterator[Block]:
            if block.role != TRAIN:
                yield block
                return
            for is_held, part in block.split(held(block).astype(np.int8)):
                yield Block(numbers + part.number, TEST, part.columns) if is_held else part

        return replace(self.without_test().rewrite(divide), numbers=2 * numbers)

    def cache(self) -> "Blocks":
        """Keep the blocks once they are computed, until they or their cluster are released."""
        self.dataset.cache()
        return self

    def compute(self) -> "Blocks":
        """Cache the blocks now."""
        self.dataset.compute()
        return self

    def release(self) -> None:
        """Drop the cache."""
        self.dataset.release()

    def reduce(
        self, summarise: Callable[[Block], T], combine: Callable[[T, T], T] = operator.add
    ) -> T:
        """The total of each block's summary, in one pass and in a fixed order."""
        total = self.dataset.map(lambda block: (block.number, summarise(block))).reduce(combine)
        if total is None:
            raise FeatBoostError("There are no rows to learn from.")
        return total

    def collect(self, *names: str) -> Block:
        """The columns on the driver, in block order. For bounded samples only."""
        return stack_blocks(self.reduce(lambda block: [block.select(*names)]))

    def whole(self, reread: bool = True) -> "WholeSample":
        """For jobs that each need all the rows. Without `reread`, it suits one job, once."""
        return WholeSample(self.dataset.in_one_partition(reread))


@dataclass(frozen=True)
class WholeSample:
    """Rows that fit in one task. They are shuffled once, and every job reads that copy."""

    dataset: Dataset[Block]

    def run(self, work: Callable[..., T], jobs: Sequence[tuple[Any, ...]]) -> list[T]:
        """`work(all rows as one block, *job)` for each job, spread over the cores."""
        tasks = min(self.dataset.cluster.cores, len(jobs))
        if not tasks:
            return []
        shared = self.dataset.cluster.share(jobs)

        def run_share(task: int, blocks: Iterable[Block]) -> list[tuple[int, T]]:
            rows, own = in_order(blocks), list(enumerate(shared.value))[task::tasks]
            return [(at, work(rows, *job)) for at, job in own]

        done = dict(self.dataset.repeated(tasks).map_partitions(run_share).collect())
        shared.release()
        return [done[at] for at in range(len(jobs))]


def add_each(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    """A `combine` for tuples of totals."""
    return tuple(a + b for a, b in zip(left, right, strict=True))
