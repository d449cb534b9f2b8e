"""Trials of plans as Spark tasks, each of which reads the whole of a bounded sample."""

from collections.abc import Sequence
from typing import Any

from featboost_spark.kernels import trials
from featboost_spark.kernels.block import Block
from featboost_spark.kernels.trials import ALL_ROWS, FOLDS, Lesson, Outcome, Plan
from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.exchange import in_each_task
from featboost_spark.transport import cores

_ENOUGH_VALIDATION_ROWS = 4000


class Validation:
    """Learns each fold's lessons once, in one round. Each call of `outcomes` is one more."""

    def __init__(
        self,
        sample: Blocks,
        labelled: int,
        plans: Sequence[Plan],
        cost: float,
        seed: int,
    ) -> None:
        self._context, self._classes = sample.context, sample.classes
        self._cost, self._seed = cost, seed
        # Every task of every round reads the files of this one shuffle.
        self._rows = sample.rdd.coalesce(1, shuffle=True)
        folds = range(min(FOLDS, -(-_ENOUGH_VALIDATION_ROWS * FOLDS // labelled)))
        keys = [
            (f, g) for g in sorted({plan.guesses for plan in plans}) for f in (ALL_ROWS, *folds)
        ]
        most = max(plan.budget for plan in plans)
        learned = self._in_tasks(trials.learn, [(*key, self._classes, most, seed) for key in keys])
        self.lessons: dict[tuple[int, bool], Lesson] = {
            key: lesson for key, lesson in zip(keys, learned, strict=True) if lesson
        }
        self.folds = [fold for fold in folds if (fold, plans[0].guesses) in self.lessons]

    def width(self, plan: Plan) -> int:
        """The plan's columns, which are under its budget where too few terms are of use."""
        terms = plan.terms(self.lessons[ALL_ROWS, plan.guesses].ranking)
        return len(terms.columns) + plan.components

    def outcomes(self, plans: Sequence[Plan]) -> dict[Plan, Outcome]:
        """Empty where no row could be held out."""
        jobs = [
            (fold, self.lessons[fold, plan.guesses], plan, self._classes, self._cost, self._seed)
            for plan in plans
            for fold in self.folds
        ]
        done, folds = self._in_tasks(trials.try_plan, jobs), len(self.folds)
        if not done:
            return {}
        return {
            plan: Outcome.of_folds(done[at * folds : (at + 1) * folds])
            for at, plan in enumerate(plans)
        }

    def _in_tasks(self, work: Any, jobs: list[tuple[Any, ...]]) -> list[Any]:
        """`work(sample, *job)` for each job."""
        tasks = min(cores(self._context), len(jobs))
        if not tasks:
            return []
        shared = self._context.broadcast(jobs)

        def run(sample: Block, task: int) -> list[tuple[int, Any]]:
            own = list(enumerate(shared.value))[task::tasks]
            return [(at, work(sample, *job)) for at, job in own]

        done = dict(pair for share in in_each_task(self._rows, run, tasks) for pair in share)
        shared.destroy()
        return [done[at] for at in range(len(jobs))]
