"""Plans for a feature set, and their trial on validation folds of a sample."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featboost_spark.kernels.block import HASH, LABEL, UNIT, Block
from featboost_spark.kernels.budget import ScaledColumns, joined
from featboost_spark.kernels.guessing import guess_labels, quick_classifier
from featboost_spark.kernels.hashing import fold_numbers
from featboost_spark.kernels.scoring import confusion_matrix, summarise
from featboost_spark.kernels.term_ranking import TermRanking, rank_terms

# A sample's columns, beside LABEL (-1 for none), HASH and UNIT. The last two come with few labels.
TERMS, COMPONENTS, SMOOTHED = "_terms", "_components", "_smoothed"

FOLDS = 5
ALL_ROWS = -1  # The fold that holds nothing out.
_RESAMPLES = 50


class Plan(NamedTuple):
    budget: int
    components: int
    guesses: bool
    length: float
    class_weight_power: float

    def terms(self, ranking: TermRanking) -> ScaledColumns:
        return ranking.best(self.budget - self.components, self.length)


class Lesson(NamedTuple):
    """What one fold learns from its labels."""

    labels: np.ndarray  # Of every row: given, guessed, or -1 where held out or unknown.
    ranking: TermRanking
    guesses: tuple[np.ndarray, np.ndarray]  # The guessed rows' hashes and labels.


class Outcome(NamedTuple):
    """The held-out rows' classes, and what a plan predicted."""

    labels: np.ndarray
    predictions: np.ndarray

    @staticmethod
    def of_folds(outcomes: Sequence["Outcome"]) -> "Outcome":
        return Outcome(*map(np.concatenate, zip(*outcomes, strict=True)))

    def figures(self, rows: np.ndarray | slice = slice(None)) -> dict[str, float]:
        classes = int(max(self.labels.max(), self.predictions.max())) + 1
        summary = summarise(confusion_matrix(self.labels[rows], self.predictions[rows], classes))
        return {name: summary[name] for name in ("accuracy", "macro_f1")}


def held_out(sample: Block, fold: int) -> np.ndarray:
    """Folds without rows come last, so that a few large groups still leave some to validate on."""
    labelled = sample[LABEL] >= 0
    drawn = fold_numbers(sample[UNIT], FOLDS)
    numbers = np.cumsum(np.bincount(drawn[labelled], minlength=FOLDS) > 0) - 1
    return labelled & (numbers[drawn] == fold)


def learn(
    sample: Block, fold: int, guessing: bool, classes: int, most: int, seed: int
) -> Lesson | None:
    """Rank the terms without the fold's labels. None if it holds none of them, or all."""
    held = held_out(sample, fold)
    labels = np.where(held, -1, sample[LABEL])
    known, unknown = labels >= 0, sample[LABEL] < 0
    if not known.any() or (fold != ALL_ROWS and not held.any()):
        return None
    if guessing:
        rows = sample[SMOOTHED]
        labels[unknown] = guess_labels(rows[known], labels[known], rows[unknown], classes, seed)
    taught = labels >= 0
    terms = sample[TERMS] if taught.all() else sample[TERMS][taught]
    guesses = sample[HASH][taught & unknown], labels[taught & unknown]
    return Lesson(labels, rank_terms(terms, labels[taught], most, seed), guesses)


def try_plan(
    sample: Block, fold: int, lesson: Lesson, plan: Plan, classes: int, cost: float, seed: int
) -> Outcome:
    components = sample[COMPONENTS] if plan.components else None
    features = joined(plan.terms(lesson.ranking), sample[TERMS], components)
    taught, held = lesson.labels >= 0, held_out(sample, fold)
    classifier = quick_classifier(
        features[taught], lesson.labels[taught], classes, cost, plan.class_weight_power, seed
    )
    return Outcome(sample[LABEL][held], classifier.apply(features[held])[0])


def gain_over(default: Outcome, other: Outcome, seed: int) -> tuple[float, float]:
    """The other plan's gain in macro-F1, and that gain's standard error by a paired bootstrap."""

    def gain(rows: np.ndarray | slice) -> float:
        return other.figures(rows)["macro_f1"] - default.figures(rows)["macro_f1"]

    count = len(default.labels)
    resamples = np.random.default_rng(seed).integers(count, size=(_RESAMPLES, count))
    return gain(slice(None)), float(np.std([gain(rows) for rows in resamples]))
