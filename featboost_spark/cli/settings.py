"""`featboost settings`."""

import json

from featboost_spark.cli.options import RecipeName, Set


def settings(recipe: RecipeName = "auto", assignments: Set = None) -> None:
    """List every setting, with its value in a recipe and its meaning."""
    from featboost_spark.recipes.loading import describe_settings, load_recipe, parse_assignments

    chosen = load_recipe(recipe, parse_assignments(assignments or ()))
    for key, value, meaning in describe_settings(chosen):
        print(f"{key} = {'none' if value is None else json.dumps(value)}\n    {meaning}")
