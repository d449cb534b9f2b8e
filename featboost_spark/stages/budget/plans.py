"""A plan for a feature set: its width, its dense columns, and how the SVM sees it."""

import math
from typing import NamedTuple

from featboost_spark.stages.budget.steps import ScaledColumns
from featboost_spark.stages.budget.term_ranking import TermRanking

# A sample's columns, beside LABEL (-1 for none), HASH, UNIT and the dense ones that it was given.
TERMS, COMPONENTS = "_terms", "_components"


class Dense(NamedTuple):
    """A sample's dense column, whose rows have length 1."""

    name: str
    width: int
    weight: float  # Its length in a row of features, beside terms of length 1.

    def times(self, factor: float) -> "Dense":
        """The same column, with its weight multiplied."""
        return self._replace(weight=self.weight * factor)


class Plan(NamedTuple):
    """Everything that validation decides."""

    width: int  # The most columns, terms and dense ones together.
    dense: tuple[Dense, ...]  # COMPONENTS, where they are used, come first.
    guesses: bool  # Whether guessed labels are learned from.
    length: float  # Of a whole row.
    class_weight_power: float
    words_only: bool = False  # As in plain TF-IDF, where other kinds of term would be noise.

    @property
    def dense_width(self) -> int:
        """The count of dense columns."""
        return sum(part.width for part in self.dense)

    def terms(self, ranking: TermRanking) -> ScaledColumns:
        """The best terms that there is room for, at their part of the row's length."""
        length = self.length / math.hypot(1, *(part.weight for part in self.dense))
        return ranking.best(self.width - self.dense_width, length)
