"""Classification figures from a confusion matrix."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from featboost_spark.core.block import stack
from featboost_spark.core.target import Labels, Target
from featboost_spark.core.vectors import one_hot

_RESAMPLES = 50
_Z = 1.96  # 95% confidence.


def confusion_matrix(labels: np.ndarray, predictions: np.ndarray, classes: int) -> np.ndarray:
    """[true class, predicted class]."""
    cells = labels.astype(np.int64) * classes + predictions
    return np.bincount(cells, minlength=classes * classes).reshape(classes, classes)


def per_class(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """`class_figures` of a confusion matrix."""
    return class_figures(np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0))


def class_figures(
    right: np.ndarray, true: np.ndarray, predicted: np.ndarray
) -> dict[str, np.ndarray]:
    """Each class's precision, recall, F1 and support, from its counts of rows."""
    return {
        "precision": right / np.maximum(predicted, 1),
        "recall": right / np.maximum(true, 1),
        "f1": 2 * right / np.maximum(true + predicted, 1),
        "support": true,
    }


def summarise(confusion: np.ndarray) -> dict[str, Any]:
    """`summarise_counts` of a confusion matrix."""
    counts = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
    return summarise_counts(*counts, int(np.trace(confusion)), int(confusion.sum()))


def summarise_counts(
    right: np.ndarray, true: np.ndarray, predicted: np.ndarray, right_rows: int, rows: int
) -> dict[str, Any]:
    """Accuracy and the averages, from each class's counts and the rows that are wholly right.

    As in scikit-learn, macro averages are over the classes that occur or are predicted.
    """
    figures, present = class_figures(right, true, predicted), true + predicted > 0
    return {
        "accuracy": right_rows / rows,
        "accuracy_interval": wilson_interval(right_rows, rows),
        **{
            f"macro_{n}": float(figures[n].sum() / max(present.sum(), 1))
            for n in ("precision", "recall", "f1")
        },
        "micro_f1": float(2 * right.sum() / max(true.sum() + predicted.sum(), 1)),
    }


def class_counts(labels: Labels, predictions: Labels, classes: int) -> np.ndarray:
    """int64[3, classes]: each class's rows that are predicted rightly, labelled, and predicted."""
    true, predicted = one_hot(labels, classes), one_hot(predictions, classes)
    return np.array([part.getnnz(axis=0) for part in (true.multiply(predicted), true, predicted)])


def wilson_interval(right: float, rows: float, z: float = _Z) -> list[float]:
    """The low and high end of a share's interval, by default with 95% confidence."""
    centre = right + z**2 / 2
    spread = z * math.sqrt(right * (rows - right) / rows + z**2 / 4)
    return [(centre - spread) / (rows + z**2), (centre + spread) / (rows + z**2)]


@dataclass(frozen=True)
class Outcome:
    """Held-out rows' classes and a model's predictions for them, as a `Target` encodes them."""

    labels: Labels
    predictions: Labels

    @staticmethod
    def of_folds(outcomes: Sequence["Outcome"]) -> "Outcome":
        """The folds' rows, one after another."""
        labels = stack([outcome.labels for outcome in outcomes])
        return Outcome(labels, stack([outcome.predictions for outcome in outcomes]))

    def figures(self, rows: np.ndarray | slice = slice(None)) -> dict[str, float]:
        """`accuracy` and `macro_f1` on these rows."""
        labels, predictions = self.labels[rows], self.predictions[rows]
        if isinstance(labels, np.ndarray):
            classes = int(max(labels.max(), predictions.max())) + 1
            summary = summarise(confusion_matrix(labels, predictions, classes))
        else:
            right = Target().is_right(labels, predictions)
            counts = class_counts(labels, predictions, labels.shape[1])
            summary = summarise_counts(counts[0], counts[1], counts[2], right.sum(), len(right))
        return {name: summary[name] for name in ("accuracy", "macro_f1")}


def gain_over(default: Outcome, other: Outcome, seed: int) -> tuple[float, float]:
    """The other model's gain in macro-F1, and that gain's standard error by a paired bootstrap."""

    def gain(rows: np.ndarray | slice) -> float:
        return other.figures(rows)["macro_f1"] - default.figures(rows)["macro_f1"]

    count = default.labels.shape[0]
    resamples = np.random.default_rng(seed).integers(count, size=(_RESAMPLES, count))
    return gain(slice(None)), float(np.std([gain(rows) for rows in resamples]))


def calibration_error(probabilities: np.ndarray, rows: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between probability and accuracy, over ten bins with equally many rows.

    The arguments are sums over narrow, ascending ranges of the predictions' probability: of the
    probabilities, of the rows, and of the rows that were predicted rightly.
    """
    edges = np.linspace(0, rows.sum(), 11)
    gaps = np.interp(edges, np.cumsum([0, *rows]), np.cumsum([0, *(probabilities - right)]))
    return float(np.abs(np.diff(gaps)).sum() / rows.sum())
