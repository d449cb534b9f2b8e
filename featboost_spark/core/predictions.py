"""The columns that a prediction is given as. The command line, Spark and `load` share them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from featboost_spark.core.block import Column
from featboost_spark.core.model import FAMILIARITY, PREDICTION, PROBABILITIES, SCORES, Model
from featboost_spark.core.target import Target
from featboost_spark.errors import FeatBoostError

LEAST_FAMILIARITY = 0.05  # A text below it is never accepted.

_TOP = pa.list_(pa.struct([("label", pa.string()), ("probability", pa.float64())]))


@dataclass(frozen=True)
class PredictionColumns:
    """Turns what a model's links write into Arrow columns, one value a row."""

    target: Target
    has_probabilities: bool = False
    top: int | None = None
    threshold: float | None = None  # The least probability that is accepted; inf accepts none.

    @staticmethod
    def of(
        model: Model, top: int | None = None, min_precision: float | None = None
    ) -> "PredictionColumns":
        """The model's columns, with `top` and `accepted` where they are asked for."""
        if top is not None and top < 1:
            raise FeatBoostError(f"top must be a number of classes, not {top}.")
        if min_precision is not None and not 0 < min_precision < 1:
            raise FeatBoostError(
                f"The least precision must be between 0 and 1, such as 0.95, not {min_precision}."
            )
        threshold = None
        if top or min_precision:
            model.require_probabilities()
        if min_precision:
            threshold = model.acceptance.threshold(min_precision) or math.inf
        return PredictionColumns(model.target, model.has_probabilities, top, threshold)

    @property
    def inputs(self) -> list[str]:
        """The columns of the links that `values` reads."""
        return [PREDICTION, SCORES, *(PROBABILITIES, FAMILIARITY) * self.has_probabilities]

    @property
    def fields(self) -> list[pa.Field]:
        """The name and type of each of the `values`."""
        numbers = self.target.each(pa.float64())
        kinds = {"prediction": self.target.arrow_type, "score": numbers}
        if self.has_probabilities:
            kinds |= {"probability": numbers, "familiarity": pa.float64()}
        kinds |= {"top": _TOP} if self.top else {}
        kinds |= {"accepted": pa.bool_()} if self.threshold else {}
        return [pa.field(name, kind) for name, kind in kinds.items()]

    def values(self, columns: Mapping[str, Column]) -> dict[str, pa.Array]:
        """The prediction, its score and, where the model has them, all that probabilities give."""
        target, predictions = self.target, columns[PREDICTION]
        values = {
            "prediction": target.decode(predictions),
            "score": target.of_predictions(columns[SCORES], predictions),
        }
        if self.has_probabilities:
            values["probability"] = target.of_predictions(columns[PROBABILITIES], predictions)
            values["familiarity"] = pa.array(columns[FAMILIARITY])
        if self.top:
            values["top"] = self._likeliest(columns[PROBABILITIES], self.top)
        if self.threshold:
            is_likely = target.chance_right(columns[PROBABILITIES], predictions) >= self.threshold
            values["accepted"] = pa.array(is_likely & (columns[FAMILIARITY] >= LEAST_FAMILIARITY))
        return values

    def _likeliest(self, probabilities: np.ndarray, count: int) -> pa.ListArray:
        order = np.argsort(-probabilities, axis=1, kind="stable")[:, :count]
        chances = np.take_along_axis(probabilities, order, axis=1).ravel()
        labels = pa.array(self.target.classes, pa.string()).take(order.ravel())
        items = pa.StructArray.from_arrays([labels, chances], fields=list(_TOP.value_type))
        return pa.ListArray.from_arrays(np.arange(len(order) + 1) * order.shape[1], items, _TOP)
