"""Plans for a feature set, and their trial on validation folds of a sample."""

from typing import NamedTuple

import numpy as np

from featboost_spark.core.block import HASH, LABEL, Block
from featboost_spark.stages.budget.guessing import guess_labels, quick_classifier
from featboost_spark.stages.budget.steps import ScaledColumns, joined
from featboost_spark.stages.budget.term_ranking import TermRanking, rank_terms
from featboost_spark.validation.folds import Folds
from featboost_spark.validation.metrics import Outcome

# A sample's columns, beside LABEL (-1 for none), HASH and UNIT. The last two come with few labels.
TERMS, COMPONENTS, SMOOTHED = "_terms", "_components", "_smoothed"

FOLDS = Folds(5)
ALL_ROWS = -1  # The fold that holds nothing out.


class Plan(NamedTuple):
    budget: int
    components: int
    guesses: bool
    length: float
    class_weight_power: float

    def terms(self, ranking: TermRanking) -> ScaledColumns:
        return ranking.best(self.budget - self.components, self.length)


class FoldFit(NamedTuple):
    """What one fold learns from its labels."""

    labels: np.ndarray  # Of every row: given, guessed, or -1 where held out or unknown.
    ranking: TermRanking
    guesses: tuple[np.ndarray, np.ndarray]  # The guessed rows' hashes and labels.


def held_out(sample: Block, fold: int) -> np.ndarray:
    """bool[rows]: the labelled rows that this fold validates on."""
    return FOLDS.held_out(sample, sample[LABEL] >= 0, fold)


def learn(
    sample: Block, fold: int, guessing: bool, classes: int, most: int, seed: int
) -> FoldFit | None:
    """Rank the terms without the fold's labels.

    Returns None if the fold leaves no rows to train on, or none to validate on.
    """
    held = held_out(sample, fold)
    labels = np.where(held, -1, sample[LABEL])
    known, unknown = labels >= 0, sample[LABEL] < 0
    if not known.any() or (fold != ALL_ROWS and not held.any()):
        return None
    if guessing:
        rows = sample[SMOOTHED]
        labels[unknown] = guess_labels(rows[known], labels[known], rows[unknown], classes, seed)
    trained = labels >= 0
    terms = sample[TERMS] if trained.all() else sample[TERMS][trained]
    guesses = sample[HASH][trained & unknown], labels[trained & unknown]
    return FoldFit(labels, rank_terms(terms, labels[trained], most, seed), guesses)


def try_plan(
    sample: Block, fold: int, fit: FoldFit, plan: Plan, classes: int, cost: float, seed: int
) -> Outcome:
    components = sample[COMPONENTS] if plan.components else None
    features = joined(plan.terms(fit.ranking), sample[TERMS], components)
    trained, held = fit.labels >= 0, held_out(sample, fold)
    classifier = quick_classifier(
        features[trained], fit.labels[trained], classes, cost, plan.class_weight_power, seed
    )
    return Outcome(sample[LABEL][held], classifier.apply(features[held])[0])
