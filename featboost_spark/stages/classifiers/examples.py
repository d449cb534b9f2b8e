"""The training rows, and the two ways they reach tasks: whole, or cut into shards."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from featboost_spark.core.block import LABEL, TRAIN, Block
from featboost_spark.core.target import Labels, Target, weigh_classes
from featboost_spark.core.vectors import as_sparse, mixed_widths
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.dataset import Dataset
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.classifiers.settings import TrainingSettings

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
    def of(data: Blocks, features: str, label: str, settings: TrainingSettings) -> "Examples":
        """The training rows of these blocks, surveyed in one pass."""
        target = data.target

        def slim(block: Block) -> Block:
            rows = as_sparse(block[features], np.float32)
            return Block(block.number, TRAIN, {ROWS: rows, LABEL: block[label]})

        def survey(block: Block) -> tuple[int, int, np.ndarray, int, int, float]:
            values = block[ROWS].data
            if not np.isfinite(values).all():
                raise FeatBoostError("Some features are NaN or beyond 3e38. Scale or replace them.")
            counts = target.counts(block[LABEL])
            stored = int(np.count_nonzero(values))
            return (
                block.number,
                len(block),
                counts,
                block[ROWS].shape[1],
                stored,
                values.min(initial=0),
            )

        slimmed = data.of(TRAIN).dataset.map(slim)
        surveys = sorted(slimmed.map(survey).collect(), key=lambda found: found[0])
        if not surveys:
            raise FeatBoostError("There are no labelled rows to train a classifier on.")
        numbers, rows, block_counts, widths, values, least = zip(*surveys, strict=True)
        if min(widths) != max(widths):
            raise mixed_widths(min(widths), max(widths))
        counts = np.sum(block_counts, axis=0)
        present = counts > 0
        counts, places = counts[present], np.cumsum(present, dtype=np.int32) - 1

        def renumber(labels: Labels) -> Labels:
            return labels[:, present] if target.several else places[labels]

        renumbered = slimmed.map(lambda block: block.with_columns({LABEL: renumber(block[LABEL])}))
        return Examples(
            Blocks(
                renumbered,
                frozenset([ROWS, LABEL]),
                Target.numbered(len(counts), target.several),
                data.numbers,
            ),
            present,
            counts,
            weigh_classes(counts, settings.class_weight_power, settings.class_weight_base),
            widths[0],
            float(min(least)),
            dict(zip(numbers, rows, strict=True)),
            _VALUE_BYTES * sum(values) + _ROW_BYTES * sum(rows),
            settings.task_bytes,
        )

    @property
    def rows(self) -> int:
        """The number of training rows."""
        return sum(self.block_rows.values())

    @property
    def classes(self) -> int:
        """The number of classes that are present."""
        return len(self.counts)

    def shards_needed(self, pair_bytes: int = 0) -> int:
        """The bound holds for the rows, and for a solver's bytes for each row and class."""
        rows = self.rows
        return min(-(-max(self.size, pair_bytes * rows * self.classes) // self.task_bytes), rows)

    def in_shards(self, shards: int) -> Dataset[tuple[int, Block]]:
        """(shard, piece) pairs, with a partition for each shard and equally many rows in each."""
        ends = np.cumsum(list(self.block_rows.values())).tolist()
        block_ends, rows = dict(zip(self.block_rows, ends, strict=True)), ends[-1]

        def cut(block: Block) -> Iterator[tuple[int, Block]]:
            end = block_ends[block.number]
            return block.split(np.arange(end - len(block), end) * shards // rows)

        return self.blocks.dataset.flat_map(cut).shuffle(shards)
