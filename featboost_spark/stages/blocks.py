"""A distributed data set as an RDD of blocks: what stages are fitted on and applied to."""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from pyspark import RDD, SparkContext, StorageLevel

from featboost_spark.errors import FeatBoostError
from featboost_spark.kernels.block import (
    HASH,
    LABEL,
    ROLES,
    TEST,
    TRAIN,
    UNLABELLED,
    Block,
    Column,
    stack_blocks,
)
from featboost_spark.kernels.hashing import draw
from featboost_spark.stages.exchange import ordered_reduce

T = TypeVar("T")

IN_A_PARTITION = 1_000_003  # A prime, so that numbers given in order spread under any modulus.


@dataclass(frozen=True)
class Census:
    """How many rows there are."""

    rows: dict[str, int]
    class_counts: np.ndarray  # Of the training rows.

    def __add__(self, other: "Census") -> "Census":
        rows = {role: self.rows[role] + other.rows[role] for role in ROLES}
        return Census(rows, self.class_counts + other.class_counts)

    @staticmethod
    def of(block: Block, classes: int) -> "Census":
        labels = block[LABEL] if block.role == TRAIN else np.zeros(0, np.int32)
        rows = {role: len(block) * (role == block.role) for role in ROLES}
        return Census(rows, np.bincount(labels, minlength=classes))

    def only(self, roles: Iterable[str]) -> "Census":
        rows = {role: count * (role in roles) for role, count in self.rows.items()}
        return Census(rows, self.class_counts * (TRAIN in roles))


@dataclass
class Blocks:
    """Lazy like an RDD. A pass over cached blocks pays for every column: `select`, then `cache`.

    Blocks are never empty. Their content and numbers depend on the data and the seed alone.
    """

    rdd: RDD
    columns: frozenset[str]
    classes: int
    numbers: int  # Every block's number is below this.
    known_census: Census | None = field(default=None, repr=False)

    @staticmethod
    def in_order(blocks: RDD, columns: Iterable[str], classes: int = 0) -> "Blocks":
        """Blocks numbered as they lie, for rows that are only transformed."""

        def numbered(partition: int, arrivals: Iterable[Block]) -> Iterator[Block]:
            for place, block in enumerate(arrivals):
                yield replace(block, number=partition * IN_A_PARTITION + place)

        rdd = blocks.mapPartitionsWithIndex(numbered)
        return Blocks(rdd, frozenset(columns), classes, rdd.getNumPartitions() * IN_A_PARTITION)

    @property
    def context(self) -> SparkContext:
        return self.rdd.context

    @property
    def census(self) -> Census:
        """Costs one pass after `where` or `hold_out`, and none otherwise."""
        if self.known_census is None:
            classes = self.classes
            nothing = Census(dict.fromkeys(ROLES, 0), np.zeros(classes, np.int64))
            counted = self.rdd.map(lambda block: Census.of(block, classes))
            self.known_census = counted.fold(nothing, operator.add)
        return self.known_census

    def count(self) -> int:
        return sum(self.census.rows.values())

    def add(self, compute: Callable[[Block], dict[str, Column]], names: Iterable[str]) -> "Blocks":
        """The blocks with the named columns added or replaced."""
        rdd = self.rdd.map(lambda block: block.with_columns(compute(block)))
        return replace(self, rdd=rdd, columns=self.columns.union(names))

    def select(self, *names: str) -> "Blocks":
        rdd = self.rdd.map(lambda block: block.select(*names))
        return replace(self, rdd=rdd, columns=frozenset(names))

    def drop(self, *names: str) -> "Blocks":
        return self.select(*sorted(self.columns.difference(names)))

    def of(self, *roles: str) -> "Blocks":
        census = self.known_census and self.known_census.only(roles)
        rdd = self.rdd.filter(lambda block: block.role in roles)
        return replace(self, rdd=rdd, known_census=census)

    def pool(self) -> "Blocks":
        """The rows that may be learned from."""
        return self.of(TRAIN, UNLABELLED)

    def where(self, keep: Callable[[Block], np.ndarray]) -> "Blocks":
        rdd = self.rdd.map(lambda block: block.take(keep(block))).filter(len)  # type: ignore[arg-type]
        return replace(self, rdd=rdd, known_census=None)

    def sample(self, rows: int, purpose: str = "sample", only: str | None = None) -> "Blocks":
        """About this many rows (of `only` that role) by hash. Larger samples hold smaller ones."""
        share = rows / max(self.census.rows[only] if only else self.count(), 1)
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

        rdd = self.pool().rdd.flatMap(divide)
        return replace(self, rdd=rdd, numbers=2 * numbers, known_census=None)

    def cache(self) -> "Blocks":
        self.rdd.persist(StorageLevel.MEMORY_AND_DISK)
        return self

    def compute(self) -> "Blocks":
        """Cache the blocks now. The JVM counts them, so no second Python pass is needed."""
        self.cache().rdd._jrdd.count()
        return self

    def release(self) -> None:
        self.rdd.unpersist()

    def reduce(
        self, summarise: Callable[[Block], T], combine: Callable[[T, T], T] = operator.add
    ) -> T:
        """One pass. The order of combination is fixed, so floats agree to the last bit."""
        total = ordered_reduce(self.rdd.map(lambda b: (b.number, summarise(b))), combine)
        if total is None:
            raise FeatBoostError("There are no rows to learn from.")
        return total

    def collect(self, *names: str) -> Block:
        """The columns on the driver, in block order. For bounded samples only."""
        return stack_blocks(self.reduce(lambda block: [block.select(*names)]))


def add_each(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    """A `combine` for tuples of totals."""
    return tuple(a + b for a, b in zip(left, right, strict=True))
