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


# So many values of UNIT, from the first, are no hashes but stand for periods in time.
PERIODS, FIRST_PERIOD = 20, np.uint64(1 << 63)


@dataclass(frozen=True)
class Folds:
    """`count` folds of about equal size. Rows with the same UNIT are always in the same fold.

    Folds of different `purpose` are independent, so one validation can nest in another. With a
    `share`, each fold holds that share of the rows, and the remaining rows are never held out.

    Rows in periods have a single fold, of the latest fifth, so that none is predicted from later
    ones. One that `is_inner`, and may nest in another, holds the tenth before that as well.
    """

    count: int
    purpose: str = "folds"
    share: float | None = None
    is_inner: bool = False

    def numbers(self, rows: Block) -> np.ndarray:
        """int64[rows]: each row's fold; `count` or more for one that is never held out."""
        if are_in_periods(rows):
            first = PERIODS * (0.7 if self.is_inner else 0.8)
            return np.where(rows[UNIT] - FIRST_PERIOD >= first, 0, self.count)
        drawn = draw(rows[UNIT], self.purpose)
        return (drawn / self.share if self.share else drawn * self.count).astype(np.int64)

    def held_out(self, sample: Block, labelled: np.ndarray, place: int) -> np.ndarray:
        """bool[rows]: the `labelled` rows of a whole sample that one fold holds out.

        Folds without such rows come last, so a few large groups still leave some to validate on.
        """
        numbers = self.numbers(sample)
        places = np.cumsum(np.bincount(numbers[labelled], minlength=self.count) > 0) - 1
        return (
            labelled & (numbers < self.count) & (places[numbers.clip(max=len(places) - 1)] == place)
        )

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


def are_in_periods(rows: Block) -> bool:
    """Whether the rows' UNIT is their period in time."""
    return bool((rows[UNIT] - FIRST_PERIOD < PERIODS).all())
