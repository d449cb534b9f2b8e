"""Which terms deserve a column, and at what scale, judged by the labels."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from featboost_spark.core.lanes import LANES
from featboost_spark.core.target import Labels, weigh_classes
from featboost_spark.core.vectors import class_presence
from featboost_spark.stages.budget.steps import ScaledColumns
from featboost_spark.stages.classifiers.one_against_rest import fit_one_against_rest

_COST, _CLASS_WEIGHT_POWER = 0.25, 0.5
_PASSES = 3  # More passes choose no better terms.
_PRIOR_DOCUMENTS = 2.0  # Spread over the classes, so that a rare term is never certain.


class TermRanking(NamedTuple):
    """The best columns first."""

    columns: np.ndarray
    width: int
    scales: np.ndarray
    importance: np.ndarray
    purity_scales: np.ndarray  # The part of `scales` that no SVM had a say in.

    def among(self, wanted: np.ndarray) -> "TermRanking":
        """Only the columns under this mask, bool[width], and scaled by their purity alone."""
        kept = wanted[self.columns]
        scales = self.purity_scales[kept]
        return TermRanking(self.columns[kept], self.width, scales, self.importance[kept], scales)

    def best(self, count: int, length: float) -> ScaledColumns:
        """The step that keeps the first `count` columns, in rows of this length."""
        columns, scales = self.columns[:count], self.scales[:count]
        return ScaledColumns(columns, self.width, scales, length, self.importance[:count])


def rank_terms(rows: sparse.csr_matrix, labels: Labels, most: int, seed: int) -> TermRanking:
    """Scale the terms by their purity, fit linear SVMs to all of them, and rank by the weights.

    A term that no SVM uses is left out.
    """
    width = rows.shape[1]
    labels, counts, _ = present_classes(labels)
    scales = purity(rows, labels, len(counts)) ** 0.25
    scaled = ScaledColumns(np.arange(width), width, scales).apply(rows)
    class_weights = weigh_classes(counts, _CLASS_WEIGHT_POWER)
    squares = np.zeros(width)
    for first in range(0, len(counts), LANES):  # All the weights at once may not fit in memory.
        classes = np.arange(first, min(first + LANES, len(counts)))
        weights = fit_one_against_rest(
            scaled, labels, classes, _COST, class_weights, seed, most_passes=_PASSES
        )[:-1]
        squares += np.einsum("ij,ij->i", weights, weights)
    weight = np.sqrt(squares)
    norm = np.sqrt(np.bincount(scaled.indices, scaled.data**2, width))
    importance = weight * norm**0.25
    best = np.argsort(-importance, kind="stable")[: min(most, np.count_nonzero(importance))]
    weighted = scales[best] * (weight[best] / norm[best]) ** 0.25
    values = (array.astype(np.float32) for array in (weighted, importance[best], scales[best]))
    return TermRanking(best.astype(np.int32), width, *values)


def present_classes(labels: Labels, classes: int = 0) -> tuple[Labels, np.ndarray, np.ndarray]:
    """The labels, renumbered without the classes that no row has; the others' counts of rows; and
    bool[at least `classes`], which classes those are."""
    if isinstance(labels, np.ndarray):
        counts = np.bincount(labels, minlength=classes)
        return np.cumsum(counts > 0)[labels] - 1, counts[counts > 0], counts > 0
    counts = labels.getnnz(axis=0)
    return labels[:, counts > 0], counts[counts > 0], counts > 0


def purity(rows: sparse.csr_matrix, labels: Labels, classes: int) -> np.ndarray:
    """One minus the entropy of each term's classes, as if all classes were of one size.

    It is near 0 for a term that is spread evenly, and near 1 for a common term of one class.
    """
    width = rows.shape[1]
    if classes < 2:
        return np.ones(width)
    documents = class_presence(rows, labels, classes)
    sizes = documents @ np.ones(width)
    counts = documents.data * np.repeat(
        sizes.mean() / np.maximum(sizes, 1), np.diff(documents.indptr)
    )
    prior = _PRIOR_DOCUMENTS / classes
    floor = prior * np.log(prior)  # What a class without the term adds to the sum below.
    terms = (counts + prior) * np.log(counts + prior) - floor
    sums = np.bincount(documents.indices, terms, width) + classes * floor
    totals = np.bincount(documents.indices, counts, width) + _PRIOR_DOCUMENTS
    entropy = np.log(totals) - sums / totals
    return np.maximum(1 - entropy / np.log(classes), 1e-6)
