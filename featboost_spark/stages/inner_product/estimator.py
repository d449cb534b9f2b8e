"""The first paper's other baseline: filling from all documents, not from a few candidates."""

from typing import ClassVar

import numpy as np

from featboost_spark.core.block import stack
from featboost_spark.core.vectors import as_sparse
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.params import Configured
from featboost_spark.engine.stage import Stage, StageModel
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.inner_product.steps import InnerProductFill

# Every task holds all the documents, the work is quadratic, and the result is dense.
MAX_DOCUMENTS = 20_000
MAX_CELLS = 200_000_000


class _InnerProductParams(Configured):
    reads: ClassVar = {"inputCol": "features"}
    writes: ClassVar = {"outputCol": "filled"}


class InnerProductFillingModel(_InnerProductParams, StageModel):
    """Adds each row's filled, dense vector."""

    step: InnerProductFill


class InnerProductFilling(_InnerProductParams, Stage):
    """Fills each absent feature with its mean over the documents, weighted by cosine."""

    model_class = InnerProductFillingModel

    def learn(self, data: Blocks) -> StageModel:
        column, documents = self.column("inputCol"), data.count()
        width = data.reduce(lambda block: block[column].shape[1], max)
        if documents > MAX_DOCUMENTS or documents * width > MAX_CELLS:
            raise FeatBoostError(
                f"Inner-product filling takes up to {MAX_DOCUMENTS:,} documents, and up to "
                f"{MAX_CELLS:,} documents times features, not {documents:,} times {width:,}. "
                "Sample the documents, or use CandidateFilling."
            )
        rows = data.reduce(lambda block: [as_sparse(block[column], np.float64)])
        return self.model_class.of(self, InnerProductFill(stack(rows)))
