"""One module a recipe. Its `build(documents, fitting)` returns blocks with a `features` column."""

import importlib

from featboost_spark.stages.blocks import Blocks
from featboost_spark.workflows.fitting import Fitting


def build_features(documents: Blocks, fitting: Fitting) -> Blocks:
    module = importlib.import_module(f"{__name__}.{fitting.recipe.recipe.replace('-', '_')}")
    return module.build(documents, fitting)
