"""Classification figures from a confusion matrix."""

import math
from typing import Any

import numpy as np

_Z = 1.96  # 95% confidence.


def confusion_matrix(labels: np.ndarray, predictions: np.ndarray, classes: int) -> np.ndarray:
    """[true class, predicted class]."""
    cells = labels.astype(np.int64) * classes + predictions
    return np.bincount(cells, minlength=classes * classes).reshape(classes, classes)


def per_class(confusion: np.ndarray) -> dict[str, np.ndarray]:
    right, true, predicted = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
    return {
        "precision": right / np.maximum(predicted, 1),
        "recall": right / np.maximum(true, 1),
        "f1": 2 * right / np.maximum(true + predicted, 1),
        "support": true,
    }


def summarise(confusion: np.ndarray) -> dict[str, Any]:
    """As scikit-learn has them: averages are over the classes that occur or are predicted."""
    figures = per_class(confusion)
    present = confusion.sum(axis=0) + confusion.sum(axis=1) > 0
    right, rows = int(np.trace(confusion)), int(confusion.sum())
    macro = {f"macro_{n}": float(figures[n][present].mean()) for n in ("precision", "recall", "f1")}
    return {"accuracy": right / rows, "accuracy_interval": wilson_interval(right, rows), **macro}


def wilson_interval(right: int, rows: int) -> list[float]:
    centre = right + _Z**2 / 2
    spread = _Z * math.sqrt(right * (rows - right) / rows + _Z**2 / 4)
    return [(centre - spread) / (rows + _Z**2), (centre + spread) / (rows + _Z**2)]
