"""`featboost experiment`."""

from enum import StrEnum
from typing import Annotated

from featboost_spark.cli.labels import Unlabelled, with_labels
from featboost_spark.cli.options import (
    Conf,
    Encoding,
    Group,
    Id,
    Input,
    Label,
    Master,
    Out,
    Overwrite,
    Seed,
    Set,
    Split,
    Test,
    Text,
    option,
)
from featboost_spark.cli.running import request_from, show, started


class Experiment(StrEnum):
    """The experiments' names."""

    COMPARE = "compare"
    SPACES = "spaces"
    SELECTION = "selection"


def experiment(
    name: Experiment, source: Input, out: Out, test: Test = None, text: Text = None,
    label: Label = None, id: Id = None, assignments: Set = None, split: Split = None,
    group: Group = None, encoding: Encoding = None, seed: Seed = 0, master: Master = None,
    conf: Conf = None, overwrite: Overwrite = False, unlabelled: Unlabelled = None,
    sizes: Annotated[list[int] | None, option("--size", "N", "A corpus size; repeat it.")] = None,
    folds: Annotated[int, option("--folds", "K", "K-fold validation, not a hold-out.")] = 0,
    recipes: Annotated[
        list[str] | None, option("--recipe", "NAME", "A recipe to add; repeat it.")
    ] = None,
) -> None:  # fmt: skip
    """Repeat the papers' comparisons on your documents.

    \b
    Example:
      featboost experiment compare pages/ --size 1000 --size 4000 --recipe auto --out compare
    """
    from featboost_spark.recipes.loading import RECIPES, load_with_shared, parse_assignments

    settings = parse_assignments(assignments or ())
    for recipe in (*RECIPES, *(recipes or ())):
        load_with_shared(recipe, settings)
    request = with_labels(
        request_from(locals(), load_with_shared("tf-idf", settings)), unlabelled, None
    )
    with started("experiments", request) as (workflow, progress):
        options = {
            "sizes": sizes or (),
            "folds": folds,
            "recipes": recipes or (),
            "settings": settings,
        }
        table = workflow.run_experiment(name.value, request, progress, **options)
    show(f"{table}\nWrote {out}")
