"""`featboost experiment`: the papers' comparisons, on any labelled corpus."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from featboost_spark.core.progress import Progress
from featboost_spark.engine.session import open_cluster
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.results.feature_set import SKIPPED
from featboost_spark.recipes.loading import load_recipe
from featboost_spark.workflows.experiments.compare import compare
from featboost_spark.workflows.experiments.results import Results
from featboost_spark.workflows.experiments.selection import selection
from featboost_spark.workflows.experiments.spaces import spaces
from featboost_spark.workflows.experiments.study import Study
from featboost_spark.workflows.inputs import open_corpora, open_output
from featboost_spark.workflows.loading import load_request
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.writing import write_skipped

EXPERIMENTS = {"compare": compare, "spaces": spaces, "selection": selection}
MOST_FOLDS = 100


def run_experiment(
    name: str,
    request: Request,
    progress: Progress,
    *,
    sizes: Sequence[int] = (),
    folds: int = 0,
    recipes: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
) -> str:
    """Writes Parquet, plots and results.md, and returns that Markdown.

    Each of `settings`, under its dotted key, applies to every compared recipe that has it.
    """
    _check(name, request, sizes, folds, recipes)
    if folds:  # Every labelled row takes its turn as a test row.
        request = replace(request, recipe=request.recipe.model_copy(update={"test_share": 0.0}))
    with open_cluster(request.master) as cluster:
        corpora = open_corpora(cluster, request, progress)
        with open_output(cluster, request) as out:
            documents = load_request(corpora, request, progress)
            study = Study(documents, request, progress, sizes, folds, recipes, settings or {})
            results = Results(out.staging, f"Experiment: {name}")
            EXPERIMENTS[name](study, results)
            write_skipped(documents, out.staging, SKIPPED)
            if documents.survey.skipped:
                results.say(f"Some rows could not be read. `{SKIPPED}/` lists them.")
            return results.finish()


def _check(
    name: str, request: Request, sizes: Sequence[int], folds: int, recipes: Sequence[str]
) -> None:
    if name not in EXPERIMENTS:
        raise FeatBoostError(f"There is no experiment {name!r}. Use {', '.join(EXPERIMENTS)}.")
    if folds and not 2 <= folds <= MOST_FOLDS:
        raise FeatBoostError(f"--folds must be from 2 to {MOST_FOLDS}, not {folds}.")
    if folds and (request.test or request.columns.split):
        raise FeatBoostError(
            "--folds chooses the test rows itself. Drop it, or --test and --split."
        )
    if any(size < 1 for size in sizes):
        raise FeatBoostError(f"--size must be a number of documents, not {min(sizes)}.")
    if name == "spaces" and (folds or recipes):
        raise FeatBoostError("The spaces experiment takes neither --folds nor --recipe.")
    for source in recipes:
        if load_recipe(source).recipe != "pca-ga" and name == "selection":
            raise FeatBoostError(f"The selection experiment takes pca-ga recipes, not {source!r}.")
