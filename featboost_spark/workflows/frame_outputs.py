"""What `FeatBoostModel.transform` computes from each batch of a DataFrame's rows."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pyarrow as pa

from featboost_spark.core.block import HASH, SIDE, TEXT, Block, Column
from featboost_spark.core.model import (
    FAMILIARITY,
    FEATURES,
    PREDICTION,
    PROBABILITIES,
    SCORES,
    Model,
)
from featboost_spark.core.predictions import PredictionColumns
from featboost_spark.core.step import Link, Step
from featboost_spark.core.target import MAX_CLASSES
from featboost_spark.core.vectors import to_vectors
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.dataset import Dataset
from featboost_spark.stages.candidates.shard import Shard
from featboost_spark.stages.classifiers.steps import NEVER
from featboost_spark.workflows.distributed_model import DistributedModel
from featboost_spark.workflows.model_input import ModelInput


@dataclass(frozen=True)
class FrameOutputs(Step):
    """A model's `outputs`, named as its Params are without `Col`, from its input columns."""

    model: Model
    input: ModelInput
    decisions: PredictionColumns
    outputs: list[str]

    @property
    def wanted(self) -> list[str]:
        """The columns of the model's links that the outputs need."""
        wanted = [FEATURES] * (FEATURES in self.outputs or not self.model.target)
        if self.model.target and set(self.outputs) - {FEATURES}:
            wanted += [PREDICTION, SCORES]
        wanted += [PROBABILITIES] * (PROBABILITIES in self.outputs)
        return wanted + self.decisions.inputs * bool({FAMILIARITY, "accepted"} & set(self.outputs))

    def start(self, *inputs: pa.Array) -> dict[str, Column]:
        """The columns that the model's first links read."""
        # The engine has turned MLlib's vectors into matrices.
        arrays = (cells if isinstance(cells, pa.Array) else to_vectors(cells) for cells in inputs)
        return self.model.start(*self.input.read(dict(zip(self.input.names, arrays, strict=True))))

    def apply(self, *inputs: pa.Array) -> tuple[Column, ...]:
        return self.finish(self.model.complete(self.start(*inputs), self.wanted))

    def finish(self, columns: dict[str, Column]) -> tuple[Column, ...]:
        """The outputs, from the `wanted` columns. Without a classifier, predictions are null."""
        rows = columns[self.wanted[0]].shape[0]
        found = {"prediction": pa.nulls(rows, pa.string()), "score": pa.nulls(rows, pa.float64())}
        if FAMILIARITY in columns:
            found = self.decisions.values(columns)
        elif PREDICTION in columns:
            found = PredictionColumns(self.model.target).values(columns)
        for name, absent in ((SCORES, NEVER), (PROBABILITIES, 0.0)):
            if name in self.outputs:
                found[name] = np.full((rows, len(vector_classes(self.model))), absent)
                found[name][:, _places(self.model)] = columns[name]
        return tuple(columns[name] if name == FEATURES else found[name] for name in self.outputs)


def apply_with_pools(link: Link, pools: dict[int, Dataset[Shard]], data: Blocks) -> Blocks:
    """The blocks with the outputs of a link to `FrameOutputs`, whose model joins these pools."""
    step, shared = cast(FrameOutputs, link.step), data.cluster.share(link)

    def start(block: Block) -> dict[str, Column]:
        own: Any = shared.value
        return own.step.start(*(block[name] for name in own.inputs))

    def finish(block: Block) -> dict[str, Column]:
        own: Any = shared.value
        return own.named(own.step.finish(block.columns))

    started = data.add(start, [TEXT, HASH, SIDE])
    return DistributedModel(step.model, pools).apply(started, step.wanted).add(finish, link.outputs)


def vector_classes(model: Model) -> list[str]:
    """The class at each place of a vector of scores or probabilities.

    MLlib's evaluators take a numeric label as the place, so such classes stand at their number.
    """
    classes = model.target.classes
    are_indices = all(name.isdecimal() and int(name) < MAX_CLASSES for name in classes)
    if classes and are_indices and model.columns.get("numeric_label"):
        return [str(index) for index in range(max(map(int, classes)) + 1)]
    return classes


def _places(model: Model) -> list[int]:
    places = {name: place for place, name in enumerate(vector_classes(model))}
    return [places[name] for name in model.target.classes]
