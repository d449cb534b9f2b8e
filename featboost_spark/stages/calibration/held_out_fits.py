"""Fitting the calibration's steps to held-out rows: those whose labels their scores never saw."""

import numpy as np
import pyarrow as pa
from scipy.optimize import minimize
from scipy.special import log_softmax

from featboost_spark.stages.calibration.steps import (
    Acceptance,
    Calibration,
    Familiarity,
    count_words,
    gap_terms,
    known_shares,
)
from featboost_spark.stages.classifiers.steps import NEVER

_MOST_CELLS = 1_000_000  # Rows times classes. Five numbers need no more.
_SHRINKAGE = 0.5  # Draws the four slopes together, and the offsets towards 0.
_QUANTILES = 1000


def fit_calibration(
    scores: np.ndarray, labels: np.ndarray, class_counts: np.ndarray | None = None
) -> Calibration:
    """Maximum likelihood, from scores [rows, classes] and the rows' class indices.

    `class_counts` are those of all labelled rows, where these are a sample that may be tilted.
    Without any row, every class is equally likely.
    """
    classes = scores.shape[1]
    counts = np.bincount(labels, minlength=classes) if class_counts is None else class_counts
    # A class that a fold never trained on tells nothing about the final model, which has it.
    usable = np.flatnonzero(scores[np.arange(len(labels)), labels] > NEVER)
    usable = usable[:: max(len(usable) * classes // _MOST_CELLS, 1)]
    scores, labels = scores[usable], labels[usable]
    if not len(labels):
        return Calibration(1.0, np.array([0.0, 1.0]), np.zeros(4), np.zeros(classes))

    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    gaps = (best - second)[(second > NEVER) & (best > second)]
    knot = float(np.quantile(gaps, 0.6)) if len(gaps) else 1.0
    levels = np.quantile(best, [0.1, 0.9]) + np.array([0, 1e-6])
    sizes = np.log(counts + 1.0)
    terms = np.concatenate(
        [-gap_terms(scores, knot, levels), np.broadcast_to(sizes, (1, *scores.shape))]
    )
    possible, weights = scores > NEVER, row_weights(labels, counts)
    # One row's worth of doubt keeps the slopes finite where every prediction was right.
    doubt = 1 / (len(labels) + 2)
    wanted = doubt * possible / possible.sum(axis=1, keepdims=True)
    wanted[np.arange(len(labels)), labels] += 1 - doubt

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(np.where(possible, np.tensordot(values, terms, 1), -1e9), axis=1)
        spread = np.append(values[:4] - values[:4].mean(), values[4])
        total = -weights @ (wanted * logs).sum(axis=1) + _SHRINKAGE * spread @ spread / 2
        gradient = np.tensordot(terms, (np.exp(logs) - wanted) * weights[:, None], 2)
        return total / len(labels), (gradient + _SHRINKAGE * spread) / len(labels)

    bounds = [(1e-3, None)] * 4 + [(None, None)]
    values = minimize(
        loss, np.array([3, 3, 3, 3, 0.0]), jac=True, method="L-BFGS-B", bounds=bounds
    ).x
    return Calibration(knot, levels, values[:4], values[4] * (sizes - sizes.mean()))


def row_weights(labels: np.ndarray, class_counts: np.ndarray) -> np.ndarray:
    """Weights with a mean of 1, under which the rows' classes have the shares of these counts."""
    weights = class_counts[labels] / np.bincount(labels)[labels]
    return weights * len(labels) / max(weights.sum(), 1e-30)


def fit_familiarity(
    texts: pa.StringArray, held: np.ndarray, scores: np.ndarray
) -> tuple[Familiarity, np.ndarray]:
    """The step, and the familiarity of the held-out rows.

    `texts` are distinct training texts. `held` gives the place among them of each held-out row,
    whose `scores` are [rows, classes].
    """
    hashes, counts = count_words(texts)
    counts.sum_duplicates()
    holders = np.bincount(counts.indices[counts.data > 0], minlength=len(hashes))
    # A held-out text's word is known only if another text has it too.
    known, best = known_shares(counts, holders > 1)[held], scores.max(axis=1)
    weights, typicality = np.zeros(2), np.zeros(1)
    if len(held):
        # Between two classes, a low best score means doubt and not strangeness.
        by_score = 1 - 2 / scores.shape[1]
        weights = np.array(
            [(1 - by_score / 2) / (known.std() + 0.02), by_score / (best.std() + 1e-9)]
        )
        shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        typicality = np.quantile(weights[0] * known + weights[1] * best, shares)
    step = Familiarity(np.sort(hashes[holders > 0]), weights, typicality)
    return step, step.of_shares(known, scores)


def fit_acceptance(
    probabilities: np.ndarray, is_right: np.ndarray, weights: np.ndarray
) -> Acceptance:
    """From each held-out prediction's probability, whether it was right, and its row's weight."""
    order = np.argsort(-probabilities, kind="stable")
    descending = probabilities[order]
    ends = np.flatnonzero(np.diff(descending, append=-1))  # Rows that tie are accepted together.
    ends = ends[::-1][:: max(len(ends) // _QUANTILES, 1)][::-1]
    rows, right = (np.cumsum(values[order])[ends] for values in (weights, weights * is_right))
    return Acceptance(descending[ends], rows, np.minimum(right, rows))
