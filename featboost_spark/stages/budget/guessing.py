"""Labels guessed for unlabelled rows, from a few labelled ones."""

import numpy as np
from scipy import sparse

from featboost_spark.core.target import weigh_classes
from featboost_spark.core.vectors import as_sparse
from featboost_spark.stages.classifiers.one_against_rest import fit_one_against_rest
from featboost_spark.stages.classifiers.steps import LinearClassifier

_TRUSTED_SHARE = 0.7
_COST = 0.25
_MOST_PASSES = 8


def quick_classifier(
    rows: sparse.csr_matrix, labels: np.ndarray, classes: int, cost: float, power: float, seed: int
) -> LinearClassifier:
    """The one-against-rest SVM, stopped as soon as its predictions have settled."""
    counts = np.bincount(labels, minlength=classes)
    present = counts > 0
    places, weights = np.cumsum(present)[labels] - 1, weigh_classes(counts[present], power)
    solution = fit_one_against_rest(
        rows, places, np.arange(len(weights)), cost, weights, seed, 0.4, most_passes=_MOST_PASSES
    )
    return LinearClassifier.of(solution, present)


def guess_labels(
    known: np.ndarray, labels: np.ndarray, unknown: np.ndarray, classes: int, seed: int
) -> np.ndarray:
    """A class for the clearer rows of `unknown`, and -1 for the others.

    Each class keeps the same share of its rows, so that easy classes do not crowd out hard ones.
    """
    classifier = quick_classifier(as_sparse(known), labels, classes, _COST, 1.0, seed)
    guesses, scores = classifier.apply(unknown)
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    guesses[~unknown.any(axis=1)] = -1
    order = np.lexsort((second - best, guesses))
    first, end = (np.searchsorted(guesses[order], guesses[order], s) for s in ("left", "right"))  # type: ignore[call-overload]
    guesses[order[np.arange(len(order)) - first >= _TRUSTED_SHARE * (end - first)]] = -1
    return guesses
