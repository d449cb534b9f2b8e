"""The figures of distributed predictions, on their test rows."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.block import LABEL, LABEL_TEXT, TEST, Block
from featboost_spark.core.model import PREDICTION, PROBABILITIES, Model
from featboost_spark.core.predictions import PredictionColumns
from featboost_spark.core.target import MAX_CLASSES, Target, count_names, split_labels
from featboost_spark.engine.blocks import Blocks, add_each
from featboost_spark.errors import FeatBoostError
from featboost_spark.validation import metrics

_PRECISIONS = (0.8, 0.9, 0.95, 0.98, 0.99)
_RANGES = 2000  # Of probability, within which rows are taken to be alike.


@dataclass(frozen=True)
class Tally:
    """Counts of labelled rows, by class name, from which every score follows. Tallies add up."""

    rows: int = 0
    right_rows: int = 0
    true: Counter[str] = field(default_factory=Counter)
    predicted: Counter[str] = field(default_factory=Counter)
    pairs: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By label and prediction. With several labels, only those that agree."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*add_each(tuple(vars(self).values()), tuple(vars(other).values())))

    @staticmethod
    def of(target: Target, block: Block) -> "Tally":
        """The counts of a block with LABEL, LABEL_TEXT and PREDICTION."""
        block = block.select(LABEL, LABEL_TEXT, PREDICTION).take(
            np.array(block[LABEL_TEXT].is_valid())
        )
        names, predictions = split_labels(block[LABEL_TEXT]), block[PREDICTION]
        predicted = +Counter(
            dict(zip(target.classes, target.counts(predictions).tolist(), strict=True))
        )
        if target.several:
            agreed = metrics.class_counts(block[LABEL], predictions, len(target))[0].tolist()
            pairs = {(name, name): rows for name, rows in zip(target.classes, agreed, strict=True)}
        else:
            table = pa.table([block[LABEL_TEXT], target.decode(predictions)], ["label", "given"])
            cells = table.group_by(["label", "given"]).aggregate([([], "count_all")]).to_pylist()
            pairs = {(cell["label"], cell["given"]): cell["count_all"] for cell in cells}
        right = int(rows_right(target, block).sum())
        return Tally(len(block), right, count_names(names.flatten()), predicted, +Counter(pairs))


def rows_right(target: Target, block: Block) -> np.ndarray:
    """bool[rows]: which labelled rows are predicted rightly. None with an unseen label is."""
    right = target.is_right(block[LABEL], block[PREDICTION])
    if target.several:
        right &= np.array(pc.list_value_length(split_labels(block[LABEL_TEXT]))) == block[
            LABEL
        ].getnnz(axis=1)
    return right


def score_test_rows(predicted: Blocks) -> dict[str, Any]:
    """Accuracy, F1, `per_class` and `confusion`, as metrics.json holds them.

    Empty where no test row has a label. A label unseen in training is always an error.
    """
    target = predicted.target
    if not target or not predicted.counts.rows[TEST]:
        return {}
    return score_tally(predicted.of(TEST).reduce(partial(Tally.of, target)), target)


def score_tally(tally: Tally, target: Target) -> dict[str, Any]:
    """The same figures, from counts."""
    unseen = sorted(tally.true.keys() - set(target.classes))
    if len(unseen) > MAX_CLASSES:
        raise FeatBoostError(
            f"The test rows have over {MAX_CLASSES:,} labels that training never saw. "
            "Check their label column."
        )
    if not tally.rows:
        return {}
    labels = target.classes + unseen
    right, true, predicted = np.array(
        [(tally.pairs[n, n], tally.true[n], tally.predicted[n]) for n in labels]
    ).T
    figures = metrics.class_figures(right, true, predicted)
    return metrics.summarise_counts(right, true, predicted, tally.right_rows, tally.rows) | {
        "scored_rows": tally.rows,
        "per_class": {
            label: {name: values[place].item() for name, values in figures.items()}
            for place, label in enumerate(labels)
        },
        "unseen_test_labels": {label: tally.true[label] for label in unseen},
        "confusion": [
            {"label": label, "prediction": prediction, "rows": rows}
            for (label, prediction), rows in sorted(tally.pairs.items())
            if not target.several
        ],
    }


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
        block = block.select(LABEL, LABEL_TEXT, *asked[0].inputs).take(
            np.array(block[LABEL_TEXT].is_valid())
        )
        right, decided = rows_right(model.target, block), [a.values(block.columns) for a in asked]
        chances = model.target.chance_right(block[PROBABILITIES], block[PREDICTION])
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
