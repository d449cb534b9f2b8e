"""Which of a text's words stand behind its meaning columns."""

import numpy as np
import pyarrow.compute as pc

from featboost_spark.core.block import Column
from featboost_spark.core.model import Model
from featboost_spark.stages.meaning.steps import KIND, MeaningColumns


def word_contributions(
    model: Model, columns: dict[str, Column], contributions: np.ndarray
) -> list[tuple[str, float]]:
    """Each word with what it adds to a score through its vector, the weightiest first.

    `columns` are what the model computed for one text, and `contributions`, [features], is what
    each feature adds to the score. The list is empty for a model without meaning columns.
    """
    for link in model.links:
        if isinstance(link.step, MeaningColumns):
            own = np.asarray(pc.equal(model.describe()["kind"], KIND))
            return link.step.trace(columns[link.inputs[0]], contributions[own])
    return []
