"""The options that say how labels are read, for every command that learns from them."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from featboost_spark.cli.options import option

if TYPE_CHECKING:
    from featboost_spark.workflows.request import Request

Unlabelled = Annotated[
    list[str] | None, option("--unlabelled", "VALUE", "A label that means none yet; repeat it.")
]
LabelSeparator = Annotated[
    str | None, option("--label-separator", "S", "What stands between several labels in a cell.")
]
Relabel = Annotated[
    list[str] | None, option("--relabel", "FILE", "Ids with labels that replace the input's.")
]


def with_labels(
    request: Request,
    unlabelled: list[str] | None,
    relabel: list[str] | None,
    separator: str | None = None,
) -> Request:
    """The request under those options."""
    from featboost_spark.core.settings import changed

    missing = [*request.recipe.labels.unlabelled, *(unlabelled or ())]
    recipe = changed(request.recipe, {"labels.unlabelled": missing})
    recipe = changed(recipe, {"labels.separator": separator}) if separator else recipe
    return replace(request, recipe=recipe, relabel=tuple(relabel or ()))
