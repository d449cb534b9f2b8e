"""The figures of distributed predictions, on their test rows."""

import math
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from featboost_spark.core.block import LABEL, LABEL_TEXT, TEST, Block
from featboost_spark.core.model import PREDICTION, Model
from featboost_spark.core.predictions import PredictionColumns
from featboost_spark.core.target import MAX_CLASSES
from featboost_spark.engine.blocks import Blocks, add_each
from featboost_spark.errors import FeatBoostError
from featboost_spark.validation import metrics

_PRECISIONS = (0.8, 0.9, 0.95, 0.98, 0.99)
_RANGES = 2000  # Of probability, within which rows are taken to be alike.


def score_test_rows(predicted: Blocks) -> dict[str, Any]:
    """Accuracy, macro averages, `per_class` and `confusion`, as metrics.json holds them.

    Empty where no test row has a label. A label unseen in training is always an error.
    """
    classes = predicted.target.classes
    if not classes or not predicted.counts.rows[TEST]:
        return {}
    return score_pairs(predicted.of(TEST).reduce(count_pairs), classes)


def score_pairs(pairs: Counter[tuple[str, int]], classes: list[str]) -> dict[str, Any]:
    """The same figures, from the counts that `count_pairs` gives."""
    unseen = sorted({label for label, _ in pairs}.difference(classes))
    if len(unseen) > MAX_CLASSES:
        raise FeatBoostError(
            f"The test rows have over {MAX_CLASSES:,} labels that training never saw. "
            "Check their label column."
        )
    if not pairs:
        return {}
    labels = classes + unseen
    places = {label: place for place, label in enumerate(labels)}
    confusion = np.zeros((len(labels), len(labels)), np.int64)
    for (label, prediction), rows in pairs.items():
        confusion[places[label], prediction] = rows
    figures = metrics.per_class(confusion)
    return metrics.summarise(confusion) | {
        "scored_rows": pairs.total(),
        "per_class": {
            label: {name: values[place].item() for name, values in figures.items()}
            for label, place in places.items()
        },
        "unseen_test_labels": {label: int(confusion[places[label]].sum()) for label in unseen},
        "confusion": [
            {"label": label, "prediction": labels[prediction], "rows": rows}
            for (label, prediction), rows in sorted(pairs.items())
        ],
    }


def count_pairs(block: Block) -> Counter[tuple[str, int]]:
    """The labelled rows, by their label's name and their predicted class."""
    table = pa.table({"label": block[LABEL_TEXT], "predicted": block[PREDICTION]}).drop_null()
    counted = table.group_by(["label", "predicted"]).aggregate([([], "count_all")]).to_pydict()
    pairs = zip(counted["label"], counted["predicted"], strict=True)
    return Counter(dict(zip(pairs, counted["count_all"], strict=True)))


def score_fold(predicted: Blocks) -> dict[str, Any]:
    """`metrics.summarise` of the held-out rows of a validation split, whose labels are known."""
    classes = len(predicted.target)

    def confusion(block: Block) -> np.ndarray:
        return metrics.confusion_matrix(block[LABEL], block[PREDICTION], classes)

    return metrics.summarise(predicted.of(TEST).reduce(confusion))


def score_decisions(predicted: Blocks, model: Model) -> dict[str, Any]:
    """`calibration_error` and `automation` on the labelled test rows, as metrics.json holds them.

    Empty without such rows, or without probabilities.
    """
    if not model.has_probabilities or not predicted.counts.rows[TEST]:
        return {}
    asked = [PredictionColumns.of(model, min_precision=precision) for precision in _PRECISIONS]

    def count(block: Block) -> tuple[np.ndarray, np.ndarray]:
        block = block.select(LABEL, *asked[0].inputs).take(np.array(block[LABEL_TEXT].is_valid()))
        right, decided = block[PREDICTION] == block[LABEL], [a.values(block.columns) for a in asked]
        chances = np.array(decided[0]["probability"])
        ranges = np.minimum(chances * _RANGES, _RANGES - 1).astype(np.int64)
        sums = [np.bincount(ranges, weights, _RANGES) for weights in (chances, None, right)]
        accepted = np.array([values["accepted"] for values in decided], bool)
        return np.array(sums), np.array([accepted.sum(axis=1), (accepted & right).sum(axis=1)])

    sums, (accepted, right) = predicted.of(TEST).reduce(count, add_each)
    if not (rows := sums[1].sum()):
        return {}
    automation = [
        {
            "min_precision": precision,
            "threshold": None if columns.threshold == math.inf else columns.threshold,
            "accepted_share": float(accepted[at] / rows),
            "precision": float(right[at] / accepted[at]) if accepted[at] else None,
        }
        for at, (precision, columns) in enumerate(zip(_PRECISIONS, asked, strict=True))
    ]
    return {"calibration_error": metrics.calibration_error(*sums), "automation": automation}
