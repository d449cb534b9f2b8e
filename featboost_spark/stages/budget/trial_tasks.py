"""Trials of plans as Spark tasks, each of which reads the whole of a bounded sample."""

from collections.abc import Sequence

from featboost_spark.engine.blocks import Blocks
from featboost_spark.stages.budget import trials
from featboost_spark.stages.budget.trials import ALL_ROWS, FOLDS, FoldFit, Plan
from featboost_spark.validation.metrics import Outcome

_ENOUGH_VALIDATION_ROWS = 4000


class Validation:
    """Fits each fold once, in one round. Each call of `outcomes` is one more."""

    def __init__(
        self,
        sample: Blocks,
        labelled: int,
        plans: Sequence[Plan],
        cost: float,
        seed: int,
    ) -> None:
        self._classes = len(sample.target)
        self._cost, self._seed = cost, seed
        self._rows = sample.whole()
        folds = range(min(FOLDS.count, -(-_ENOUGH_VALIDATION_ROWS * FOLDS.count // labelled)))
        keys = [
            (f, g) for g in sorted({plan.guesses for plan in plans}) for f in (ALL_ROWS, *folds)
        ]
        most = max(plan.budget for plan in plans)
        learned = self._rows.run(trials.learn, [(*key, self._classes, most, seed) for key in keys])
        self.fits: dict[tuple[int, bool], FoldFit] = {
            key: fit for key, fit in zip(keys, learned, strict=True) if fit
        }
        self.folds = [fold for fold in folds if (fold, plans[0].guesses) in self.fits]

    def width(self, plan: Plan) -> int:
        """The plan's columns, which are under its budget where too few terms are of use."""
        terms = plan.terms(self.fits[ALL_ROWS, plan.guesses].ranking)
        return len(terms.columns) + plan.components

    def outcomes(self, plans: Sequence[Plan]) -> dict[Plan, Outcome]:
        """Empty where no row could be held out."""
        jobs = [
            (fold, self.fits[fold, plan.guesses], plan, self._classes, self._cost, self._seed)
            for plan in plans
            for fold in self.folds
        ]
        done, folds = self._rows.run(trials.try_plan, jobs), len(self.folds)
        if not done:
            return {}
        return {
            plan: Outcome.of_folds(done[at * folds : (at + 1) * folds])
            for at, plan in enumerate(plans)
        }
