"""Labels guessed for unlabelled rows, from a few labelled ones."""

import numpy as np
from scipy import sparse

from featboost_spark.core.target import Labels, weigh_classes
from featboost_spark.core.vectors import as_sparse
from featboost_spark.stages.budget.term_ranking import present_classes
from featboost_spark.stages.classifiers.one_against_rest import fit_one_against_rest
from featboost_spark.stages.classifiers.steps import LinearClassifier

_DOUBTED_SHARE = 0.4
_COST = 0.5
_MOST_PASSES = 8
_ROWS_AT_ONCE = 4096


def quick_classifier(
    rows: sparse.csr_matrix, labels: Labels, classes: int, cost: float, power: float, seed: int
) -> LinearClassifier:
    """The one-against-rest SVM, stopped as soon as its predictions have settled."""
    places, counts, present = present_classes(labels, classes)
    weights = weigh_classes(counts, power)
    solution = fit_one_against_rest(
        rows, places, np.arange(len(weights)), cost, weights, seed, 0.4, most_passes=_MOST_PASSES
    )
    return LinearClassifier.of(solution, present)


def guess_labels(
    known: np.ndarray, labels: np.ndarray, unknown: np.ndarray, classes: int, seed: int
) -> np.ndarray:
    """A class for the clearer rows of `unknown`, and -1 for the others.

    Each class loses the same share of its rows, so that easy classes do not crowd out hard ones.
    But the largest loses no more rows than the next: a wide gap on its side alone would let a rare
    class spread into it.
    """
    if not len(labels):
        return np.full(len(unknown), -1, np.int32)
    classifier = quick_classifier(as_sparse(known), labels, classes, _COST, 1.0, seed)
    guesses, margins = np.empty(len(unknown), np.int32), np.empty(len(unknown))
    for first in range(0, len(unknown), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        guesses[rows], scores = classifier.apply(unknown[rows])
        second, best = np.partition(scores, -2, axis=1)[:, -2:].T
        margins[rows] = best - second
    guesses[~unknown.any(axis=1)] = -1
    counts = np.bincount(guesses[guesses >= 0], minlength=classes)
    doubted = _DOUBTED_SHARE * np.minimum(counts, np.sort(counts)[-2])
    order = np.lexsort((margins, guesses))
    ordered = guesses[order]
    ranks = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    guesses[order[ranks + 1 <= doubted[ordered]]] = -1
    return guesses
