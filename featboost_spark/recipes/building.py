"""Running the recipe that some settings belong to."""

import importlib

from featboost_spark.engine.blocks import Blocks
from featboost_spark.recipes.context import FitContext, FittedFeatures
from featboost_spark.recipes.settings import Recipe


def build_features(documents: Blocks, recipe: Recipe, context: FitContext) -> FittedFeatures:
    """Fit the recipe's stages by the `build` in its folder, and cache every row's features."""
    module = importlib.import_module(f"{type(recipe).__module__.rpartition('.')[0]}.build")
    features = module.build(documents, recipe, context)
    context.compute("features", features.rows)
    return features
