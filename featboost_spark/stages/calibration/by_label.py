"""A threshold and a probability for each of several labels, from held-out scores.

A rare label has few held-out rows, so its own values are drawn towards those of all labels.
"""

import numpy as np
from scipy import sparse
from scipy.special import expit

from featboost_spark.stages.calibration.steps import LabelCalibration, LabelThresholds
from featboost_spark.stages.classifiers.steps import NEVER

_PRIOR_ROWS = 20  # The common threshold counts as much as this many of a label's own rows.
_RARE_EMPTY_SHARE = 0.01
_NEWTON_STEPS = 12
_PULL = np.array([3.0, 1.0])  # Of a label's slope, for scores of unit spread, and of its offset.


def fit_label_steps(
    scores: np.ndarray, labels: sparse.csr_matrix
) -> tuple[LabelThresholds, LabelCalibration]:
    """Both steps, from scores [rows, classes] and the rows' labels of that shape."""
    return fit_thresholds(scores, labels), fit_label_calibration(scores, labels)


def fit_thresholds(scores: np.ndarray, labels: sparse.csr_matrix) -> LabelThresholds:
    """Each label's threshold with the best F1, drawn towards the best common one."""
    truth, possible = labels.toarray() > 0, scores > NEVER
    counts = (truth & possible).sum(axis=0)
    if not counts.any():
        return LabelThresholds(np.zeros(scores.shape[1]))
    cuts = np.unique(np.quantile(scores[truth & possible], np.linspace(0.005, 0.95, 200))) - 1e-9
    cells = np.searchsorted(cuts, scores) + (len(cuts) + 1) * np.arange(scores.shape[1])

    def above(chosen: np.ndarray) -> np.ndarray:
        """[classes, cuts]: how many of these cells have a score above each cut."""
        within = np.bincount(chosen.ravel(), minlength=scores.shape[1] * (len(cuts) + 1))
        return within.reshape(scores.shape[1], -1)[:, :0:-1].cumsum(axis=1)[:, ::-1]

    right, predicted = above(cells[truth]), above(cells)
    f1 = 2 * right / np.maximum(predicted + counts[:, None], 1)
    micro = 2 * right.sum(axis=0) / (predicted.sum(axis=0) + counts.sum())
    common = cuts[np.argmax(micro + f1[counts > 0].mean(axis=0))]
    # Cuts that are about as good as the best share the choice, which is steadier than the best.
    noise = 0.1 / np.sqrt(np.maximum(counts, 1))[:, None]
    shares = np.exp((f1 - f1.max(axis=1, keepdims=True)) / noise)
    own = shares @ cuts / shares.sum(axis=1)
    thresholds = (counts * own + _PRIOR_ROWS * common) / (counts + _PRIOR_ROWS)
    return LabelThresholds(thresholds, bool((~truth.any(axis=1)).mean() < _RARE_EMPTY_SHARE))


def fit_label_calibration(scores: np.ndarray, labels: sparse.csr_matrix) -> LabelCalibration:
    """Logistic regression of each label on its score, by Newton's method."""
    truth, possible = labels.toarray() > 0, scores > NEVER
    if not (truth & possible).any():
        return LabelCalibration(np.zeros(scores.shape[1]), np.zeros(scores.shape[1]))
    # The scale of the labels that apply suits the pull, whatever the classifier.
    own = scores[truth & possible]
    centre, spread = own.mean(), own.std() or 1.0
    values = np.where(possible, (scores - centre) / spread, 0).astype(np.float32)
    flat = values.reshape(-1, 1), truth.reshape(-1, 1), possible.reshape(-1, 1)
    common = _logistic(*flat, start=np.zeros(2), pull=np.full(2, 0.1))[0]
    slopes, offsets = _logistic(values, truth, possible, start=common, pull=_PULL).T
    slopes = np.maximum(slopes, 1e-3)
    return LabelCalibration(slopes / spread, offsets - slopes * centre / spread)


def _logistic(
    values: np.ndarray, truth: np.ndarray, counted: np.ndarray, start: np.ndarray, pull: np.ndarray
) -> np.ndarray:
    """[columns, 2]: each column's slope and offset, under a penalty for leaving `start`."""
    found = np.tile(start, (values.shape[1], 1))

    def total(cells: np.ndarray) -> np.ndarray:
        return cells.sum(axis=0, dtype=np.float64)

    for _ in range(_NEWTON_STEPS):
        slopes, offsets = found.T.astype(np.float32)
        chances = expit(slopes * values + offsets) * counted
        errors, curvature = chances - truth * counted, chances * (1 - chances)
        gradient = np.column_stack([total(errors * values), total(errors)]) + pull * (found - start)
        mixed = curvature * values
        hessian = np.array(
            [[total(mixed * values), total(mixed)], [total(mixed), total(curvature)]]
        )
        step = np.linalg.solve(hessian.T + np.diag(pull), gradient[..., None])[..., 0]
        # A long step could overshoot to where the sigmoid is flat.
        found -= step / np.maximum(np.abs(step).max(axis=1, keepdims=True) / 2, 1)
        if np.abs(step).max() < 1e-3:
            break
    return found
