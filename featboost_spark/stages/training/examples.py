"""The training rows, and the two ways they reach tasks: whole, or cut into shards."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from pyspark import RDD

from featboost_spark.errors import FeatBoostError
from featboost_spark.kernels.block import LABEL, TRAIN, Block
from featboost_spark.kernels.vectors import as_sparse, mixed_widths
from featboost_spark.settings.training import TrainingSettings
from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.exchange import in_each_task

T = TypeVar("T")

ROWS = "rows"  # float32 CSR.
_VALUE_BYTES, _ROW_BYTES = 8, 128  # A row's share includes what solvers keep for it.


@dataclass
class Examples:
    """Blocks of ROWS and LABEL. Labels count only the classes that are present."""

    blocks: Blocks
    present: np.ndarray
    counts: np.ndarray
    class_weights: np.ndarray
    width: int
    least_value: float
    block_rows: dict[int, int]
    size: int  # Bytes, counted so that they depend on the data alone.
    task_bytes: int

    @staticmethod
    def of(pool: Blocks, features: str, label: str, settings: TrainingSettings) -> "Examples":
        classes = pool.classes

        def slim(block: Block) -> Block:
            rows = as_sparse(block[features], np.float32)
            return Block(block.number, TRAIN, {ROWS: rows, LABEL: block[label]})

        def survey(block: Block) -> tuple[int, np.ndarray, int, int, float]:
            values = block[ROWS].data
            if not np.isfinite(values).all():
                raise FeatBoostError("Some features are NaN or beyond 3e38. Scale or replace them.")
            counts = np.bincount(block[LABEL], minlength=classes)
            stored = int(np.count_nonzero(values))
            return block.number, counts, block[ROWS].shape[1], stored, values.min(initial=0)

        slimmed = pool.of(TRAIN).rdd.map(slim)
        surveys = sorted(slimmed.map(survey).collect(), key=lambda found: found[0])
        if not surveys:
            raise FeatBoostError("There are no labelled rows to train a classifier on.")
        numbers, block_counts, widths, values, least = zip(*surveys, strict=True)
        if min(widths) != max(widths):
            raise mixed_widths(min(widths), max(widths))
        counts = np.sum(block_counts, axis=0)
        present = counts > 0
        counts, places = counts[present], np.cumsum(present, dtype=np.int32) - 1
        base = counts.mean() if settings.class_weight_base == "mean" else counts.max()
        renumbered = slimmed.map(lambda block: block.with_columns({LABEL: places[block[LABEL]]}))
        return Examples(
            Blocks(renumbered, frozenset([ROWS, LABEL]), len(counts), pool.numbers),
            present,
            counts,
            (base / counts) ** settings.class_weight_power,
            widths[0],
            float(min(least)),
            {number: int(held.sum()) for number, held in zip(numbers, block_counts, strict=True)},
            _VALUE_BYTES * sum(values) + _ROW_BYTES * int(counts.sum()),
            settings.task_bytes,
        )

    @property
    def classes(self) -> int:
        return len(self.counts)

    def shards_needed(self, pair_bytes: int = 0) -> int:
        """The bound holds for the rows, and for a solver's bytes for each row and class."""
        rows = int(self.counts.sum())
        return min(-(-max(self.size, pair_bytes * rows * self.classes) // self.task_bytes), rows)

    def in_shards(self, shards: int) -> RDD:
        """(shard, piece) pairs, with a partition for each shard and equally many rows in each."""
        ends = np.cumsum(list(self.block_rows.values())).tolist()
        block_ends, rows = dict(zip(self.block_rows, ends, strict=True)), ends[-1]

        def cut(block: Block) -> Iterator[tuple[int, Block]]:
            end = block_ends[block.number]
            return block.split(np.arange(end - len(block), end) * shards // rows)

        return self.blocks.rdd.flatMap(cut).partitionBy(shards, int)

    def in_tasks(self, work: Callable[[Block, int], T], tasks: int) -> list[T]:
        """`work(all rows, task)` in each task. The rows are shuffled once, and all read that."""
        return in_each_task(self.blocks.rdd.coalesce(1, shuffle=tasks > 1), work, tasks)
