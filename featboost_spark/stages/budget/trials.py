"""What one task does with a whole sample: learn from a fold's labels, or try a plan on it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from featboost_spark.core.block import HASH, LABEL, UNIT, Block
from featboost_spark.core.target import Labels, Target
from featboost_spark.core.vectors import unit_rows
from featboost_spark.stages.budget.guessing import guess_labels, quick_classifier
from featboost_spark.stages.budget.neighbours import nearest_rows, smooth
from featboost_spark.stages.budget.plans import COMPONENTS, TERMS, Dense, Plan
from featboost_spark.stages.budget.steps import ScaledColumns
from featboost_spark.stages.budget.term_ranking import TermRanking, rank_terms
from featboost_spark.stages.calibration.by_label import fit_thresholds
from featboost_spark.validation.folds import Folds
from featboost_spark.validation.metrics import Outcome

FOLDS = Folds(5)
ALL_ROWS = -1  # The fold that holds nothing out.

_SEARCHED_COLUMNS = 128  # The leading ones of a dense column.
# Their length beside words of length 1: more for a column that weighs more, such as an encoder's.
_LEAST_LENGTH, _LENGTH_A_SQUARED_WEIGHT = 0.6, 0.26
_MOST_HOLDERS = 500  # A word in more rows would take most of the search's time, and say little.
_MOST_SCORES = 5_000_000  # A trial with more returns none.


class FoldFit(NamedTuple):
    """What one fold learns from its labels, and what it validates on."""

    trained: np.ndarray  # bool[rows]: those that it learns from.
    labels: Labels  # Theirs, given or guessed.
    ranking: TermRanking
    guesses: tuple[np.ndarray, np.ndarray]  # The guessed rows' hashes and labels.
    held: Block  # The held-out rows' HASH, UNIT and LABEL.


class Trial(NamedTuple):
    """How a plan did on held-out rows."""

    outcome: Outcome
    scores: np.ndarray | None  # float32[rows, classes], unless they are too many to send.


def held_out(sample: Block, fold: int) -> np.ndarray:
    """bool[rows]: the labelled rows that this fold validates on."""
    return FOLDS.held_out(sample, Target().is_known(sample[LABEL]), fold)


def find_neighbours(
    sample: Block, words: ScaledColumns, meaning: Sequence[Dense], first: int, end: int
) -> sparse.csr_matrix:
    """[end - first, rows]: these rows' similarities to their nearest others. It sees no labels."""
    rows = words.apply(sample[TERMS])
    rows.data[np.bincount(rows.indices)[rows.indices] > _MOST_HOLDERS] = 0
    rows.eliminate_zeros()
    dense = np.zeros((len(sample), 0))
    if meaning:
        length = max(_LEAST_LENGTH, _LENGTH_A_SQUARED_WEIGHT * meaning[0].weight ** 2)
        dense = length * unit_rows(sample[meaning[0].name][:, :_SEARCHED_COLUMNS])
    return nearest_rows(rows, dense, sample[HASH], first, end)


def guess_in_folds(
    sample: Block,
    similarities: sparse.csr_matrix,
    meaning: Sequence[Dense],
    folds: Sequence[int],
    classes: int,
    seed: int,
) -> list[np.ndarray]:
    """For each fold, a label or -1 for every unlabelled row, guessed without the fold's labels."""
    parts = [sample[COMPONENTS], *(part.weight * sample[part.name] for part in meaning)]
    rows = unit_rows(smooth(unit_rows(np.hstack(parts, dtype=np.float32)), similarities))
    labels, unknown = sample[LABEL], rows[sample[LABEL] < 0]
    known = [(labels >= 0) & ~held_out(sample, fold) for fold in folds]
    return [guess_labels(rows[mask], labels[mask], unknown, classes, seed) for mask in known]


def learn(
    sample: Block, fold: int, guessed: np.ndarray | None, most: int, seed: int
) -> FoldFit | None:
    """Rank the terms without the fold's labels, and with these guesses for the unlabelled rows.

    Returns None if the fold leaves no rows to train on, or none to validate on.
    """
    labels, held = sample[LABEL], held_out(sample, fold)
    given = Target().is_known(labels)
    if not labels[given & ~held].size or (fold != ALL_ROWS and not held.any()):
        return None
    guesses = sample[HASH][:0], np.zeros(0, np.int32)
    if guessed is not None:
        labels = labels.copy()
        labels[~given] = guessed
        guesses = sample[HASH][~given][guessed >= 0], guessed[guessed >= 0]
    trained = Target().is_known(labels) & ~held
    terms = sample[TERMS] if trained.all() else sample[TERMS][trained]
    ranking = rank_terms(terms, labels[trained], most, seed)
    validated = sample.select(HASH, UNIT, LABEL).take(held)
    return FoldFit(trained, labels[trained], ranking, guesses, validated)


def try_plan(
    sample: Block, fold: int, fit: FoldFit, plan: Plan, classes: int, cost: float, seed: int
) -> Trial:
    """Train on the fold's features under this plan, and predict its held-out rows."""
    dense = [(sample[part.name], part.weight) for part in plan.dense]
    features = plan.terms(fit.ranking).beside(sample[TERMS], dense).standard()
    classifier = quick_classifier(
        features[fit.trained], fit.labels, classes, cost, plan.class_weight_power, seed
    )
    labels = fit.held[LABEL]
    predictions, scores = classifier.apply(features[held_out(sample, fold)])
    if sparse.issparse(labels):
        predictions = fit_thresholds(scores, labels).apply(scores)
    sent = scores.astype(np.float32) if scores.size <= _MOST_SCORES else None
    return Trial(Outcome(labels, predictions), sent)
