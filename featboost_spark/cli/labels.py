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
Relabel = Annotated[
    list[str] | None, option("--relabel", "FILE", "Ids with labels that replace the input's.")
]


def with_labels(
    request: Request, unlabelled: list[str] | None, relabel: list[str] | None
) -> Request:
    """The request under those two options."""
    from featboost_spark.core.settings import changed

    missing = [*request.recipe.labels.unlabelled, *(unlabelled or ())]
    recipe = changed(request.recipe, {"labels.unlabelled": missing})
    return replace(request, recipe=recipe, relabel=tuple(relabel or ()))
