"""Cross-validation folds, which follow a hash of each row's text or group."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from featboost_spark.core.block import TEST, TRAIN, UNIT, Block
from featboost_spark.core.hashing import draw

if TYPE_CHECKING:
    from featboost_spark.engine.blocks import Blocks


@dataclass(frozen=True)
class Folds:
    """`count` folds of about equal size. Rows with the same UNIT are always in the same fold.

    Folds of different `purpose` are independent, so one validation can nest in another. With a
    `share`, each fold holds that share of the rows, and the remaining rows are never held out.
    """

    count: int
    purpose: str = "folds"
    share: float | None = None

    def numbers(self, rows: Block) -> np.ndarray:
        """int64[rows]: each row's fold."""
        drawn = draw(rows[UNIT], self.purpose)
        return (drawn / self.share if self.share else drawn * self.count).astype(np.int64)

    def held_out(self, sample: Block, labelled: np.ndarray, place: int) -> np.ndarray:
        """bool[rows]: the `labelled` rows of a whole sample that one fold holds out.

        Folds without such rows come last, so a few large groups still leave some to validate on.
        """
        numbers = self.numbers(sample)
        places = np.cumsum(np.bincount(numbers[labelled], minlength=self.count) > 0) - 1
        return labelled & (places[numbers] == place)

    def split(self, data: Blocks, fold: int) -> Blocks:
        """The blocks with this fold's training rows as their test rows."""
        return data.hold_out(lambda block: self.numbers(block) == fold)

    def splits(self, data: Blocks) -> Iterator[Blocks]:
        """Each fold's `split`, if it has rows to train on and rows to validate on.

        What is cached from a split is released when the next is asked for.
        """
        for fold in range(self.count):
            with self.split(data, fold).scoped() as split:
                if split.counts.rows[TRAIN] and split.counts.rows[TEST]:
                    yield split
