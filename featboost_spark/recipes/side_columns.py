"""Any recipe's features, with the columns beside the text added to them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from featboost_spark.core.block import SIDE
from featboost_spark.core.model import FEATURES
from featboost_spark.core.settings import changed
from featboost_spark.core.step import Link
from featboost_spark.engine.blocks import Blocks
from featboost_spark.errors import FeatBoostError
from featboost_spark.recipes.building import build_features
from featboost_spark.recipes.context import FitContext, FittedFeatures, FittedLink
from featboost_spark.recipes.settings import Recipe
from featboost_spark.stages.calibration.calibrating import validation_splits
from featboost_spark.stages.columns.encoding import fit_encoders, sample_columns
from featboost_spark.stages.columns.steps import ColumnEncoder
from featboost_spark.stages.columns.weighing import weigh_columns


def build_with_columns(
    documents: Blocks, names: Sequence[str], recipe: Recipe, context: FitContext
) -> FittedFeatures:
    """As `build_features`, followed by the features of the named columns of SIDE."""
    encoders = context.decide("column types", lambda: _fit_encoders(documents, names, recipe))
    for name, encoder in {e.reading.name: e for e in reversed(encoders)}.items():
        written = f" ({encoder.reading.format})" if encoder.reading.kind == "date" else ""
        context.progress.note(f"The column {name!r} is read as a {encoder.reading.kind}{written}.")

    room = recipe.max_features and recipe.max_features - sum(len(e.names) for e in encoders)
    if room is not None and room < 1:
        raise FeatBoostError(
            f"The columns beside the text need more than max_features={recipe.max_features}. "
            "Raise it, or name fewer columns."
        )
    text = build_features(documents, changed(recipe, {"max_features": room}), context)
    splits = text.validation_splits or partial(validation_splits, text.rows)

    def weigh() -> dict[str, Any]:
        labelled = splits if documents.target else list
        return weigh_columns(encoders, labelled, text.recipe.training, context.seed)

    weighed = context.decide("columns", weigh)
    link = Link(weighed["step"], (FEATURES, SIDE), (FEATURES,))
    rows = context.compute("columns", text.rows.apply(link))
    findings = {
        name: found | {"tells": [documents.target.classes[at] for at in found.get("tells", ())]}
        for name, found in weighed["findings"].items()
    }
    return replace(
        text,
        stages=[*text.stages, FittedLink(link)],
        rows=rows,
        recipe=changed(text.recipe, {"max_features": recipe.max_features}),
        findings=text.findings | {"columns": findings},
        validation_splits=lambda: (split.apply(link) for split in splits()),
        held_out=None,
    )


def _fit_encoders(documents: Blocks, names: Sequence[str], recipe: Recipe) -> list[ColumnEncoder]:
    """Under `max_features`, the columns' own encoders take up to half of it."""
    most = recipe.max_features and recipe.max_features // (2 * len(names))
    sample = sample_columns(documents.without_test(), names)
    return [e for name in names for e in fit_encoders(name, sample[name], recipe.columns, most)]
