"""Validation as rounds of Spark tasks, each of which reads the whole of a bounded sample."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from featboost_spark.core.block import HASH, LABEL, TRAIN, Block, stack_blocks
from featboost_spark.core.model import SCORES
from featboost_spark.engine.blocks import Blocks
from featboost_spark.stages.budget import trials
from featboost_spark.stages.budget.plans import Dense, Plan
from featboost_spark.stages.budget.steps import ScaledColumns
from featboost_spark.stages.budget.trials import ALL_ROWS, FOLDS, FoldFit, Trial
from featboost_spark.validation.metrics import Outcome

_ENOUGH_VALIDATION_ROWS = 3000
_ENOUGH_FOR_THRESHOLDS = 20_000  # With several labels, each needs held-out rows of its own.
_QUERIES_A_JOB = 4096


class Validation:
    """Call `guess` if labels are to be guessed, then `learn`, then `outcomes` as often as needed.

    The last two take one round of tasks each.
    """

    def __init__(self, sample: Blocks, is_word: np.ndarray | None, cost: float, seed: int) -> None:
        """`is_word`, bool[terms], is needed for plans with `words_only`."""
        self._is_word = is_word
        self._rows, self._count, self._classes = sample.whole(), sample.count(), len(sample.target)
        self._cost, self._seed = cost, seed
        rows_a_fold = sample.counts.rows[TRAIN] / FOLDS.count
        wanted = _ENOUGH_FOR_THRESHOLDS if sample.target.several else _ENOUGH_VALIDATION_ROWS
        self.folds = list(range(min(FOLDS.count, math.ceil(wanted / rows_a_fold))))
        self._comparing = math.ceil(_ENOUGH_VALIDATION_ROWS / rows_a_fold)  # Folds, at most.
        self._fits: dict[tuple[int, bool], FoldFit] = {}  # By fold, and whether it guessed labels.
        self._guessed: dict[int, np.ndarray] = {}
        self._trials: dict[tuple[Plan, int], Trial] = {}

    def guess(self, words: ScaledColumns, meaning: Sequence[Dense]) -> None:
        """Guess each fold's labels, from the components and these columns of similar rows."""
        ranges = [
            (words, meaning, first, min(first + _QUERIES_A_JOB, self._count))
            for first in range(0, self._count, _QUERIES_A_JOB)
        ]
        similarities = sparse.vstack(self._rows.run(trials.find_neighbours, ranges), "csr")
        folds = [ALL_ROWS, *self.folds]
        job = similarities, meaning, folds, self._classes, self._seed
        [guessed] = self._rows.run(trials.guess_in_folds, [job])
        self._guessed = dict(zip(folds, guessed, strict=True))

    def learn(self, most: int) -> None:
        """Rank up to `most` terms in each fold, and on all rows."""
        guessing = (True, False) if self._guessed else (False,)
        keys = [(fold, guess) for guess in guessing for fold in (ALL_ROWS, *self.folds)]
        jobs = [(f, self._guessed[f] if guess else None, most, self._seed) for f, guess in keys]
        learned = self._rows.run(trials.learn, jobs)
        self._fits = {key: fit for key, fit in zip(keys, learned, strict=True) if fit}
        self.folds = [fold for fold in self.folds if (fold, False) in self._fits]

    def fit(self, fold: int, plan: Plan) -> FoldFit:
        """What the fold, or ALL_ROWS, learned for this plan."""
        fit = self._fits[fold, plan.guesses]
        if plan.words_only and self._is_word is not None:
            return fit._replace(ranking=fit.ranking.among(self._is_word))
        return fit

    def width(self, plan: Plan) -> int:
        """The plan's columns, which are under its width where too few terms are of use."""
        ranked = len(self.fit(ALL_ROWS, plan).ranking.columns)
        return min(plan.width, ranked + plan.dense_width)

    def outcomes(self, plans: Sequence[Plan]) -> dict[Plan, Outcome]:
        """Each plan's predictions for enough held-out rows to compare. There must be a fold."""
        tried = self._tried(plans, self.folds[: self._comparing])
        return {plan: Outcome.of_folds([t.outcome for t in own]) for plan, own in tried.items()}

    def scored_rows(self, plan: Plan) -> Block | None:
        """HASH, LABEL and SCORES of all the folds' held-out rows. None if none, or too many."""
        scores = [t.scores for t in self._tried([plan], self.folds)[plan] if t.scores is not None]
        if not scores or len(scores) < len(self.folds):
            return None
        held = stack_blocks([self.fit(fold, plan).held for fold in self.folds])
        return held.select(HASH, LABEL).with_columns({SCORES: np.vstack(scores)})

    def _tried(self, plans: Sequence[Plan], folds: Sequence[int]) -> dict[Plan, list[Trial]]:
        pairs = [(plan, fold) for plan in dict.fromkeys(plans) for fold in folds]
        new = [pair for pair in pairs if pair not in self._trials]
        fixed = self._classes, self._cost, self._seed
        jobs = [(fold, self.fit(fold, plan), plan, *fixed) for plan, fold in new]
        self._trials |= zip(new, self._rows.run(trials.try_plan, jobs), strict=True)
        return {plan: [self._trials[plan, fold] for fold in folds] for plan in plans}
