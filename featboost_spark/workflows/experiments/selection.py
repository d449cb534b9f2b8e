"""Alpha, convergence and reduction: the second paper's Tables 2 and 3, and its figures."""

from typing import Any

import numpy as np

from featboost_spark.core.block import TEST
from featboost_spark.engine.blocks import Blocks
from featboost_spark.recipes.pca_ga.build import (
    fit_all_components,
    genetic_selector,
    selection_sample,
)
from featboost_spark.recipes.pca_ga.settings import PcaGaRecipe
from featboost_spark.stages.classifiers.estimator import classifier_for
from featboost_spark.workflows.experiments import plots
from featboost_spark.workflows.experiments.results import Results, grouped, percent, whole
from featboost_spark.workflows.experiments.study import Study, recipe_names

_SHARES = {
    "variance_share": "Variance (%)",
    "reduction": "Reduction (%)",
    "accuracy_all": "Accuracy, all (%)",
    "accuracy_kept": "Accuracy, kept (%)",
}


def selection(study: Study, results: Results) -> None:
    """Run each recipe's search at each size and fold, and add its figures to `results`."""
    named = recipe_names(study.recipes or ["pca-ga"])
    recipes = {name: study.recipe(source) for name, source in named.items()}
    prepared = {name: study.prepared(recipe) for name, recipe in recipes.items()}
    rows, history = [], []
    for trial in study.trials(study.sizes(halvings=0)):
        for name, recipe in recipes.items():
            documents = study.split(prepared[name], trial["size"], trial["fold"])
            figures, generations = _select(study, recipe, documents)
            rows.append(trial | {"recipe": name} | figures)
            where = {"size": trial["size"], "fold": trial["fold"], "recipe": name}
            history += [where | generation for generation in generations]
    results.store("reduction", rows)
    results.store("convergence", history)

    results.say(
        f"{study.describe_validation()} Alpha is Cronbach's, over the TF-IDF columns. Accuracy is "
        "on the test rows, with all components and with those that the search kept."
    )
    counts = ("terms", "components", "kept")
    results.table(
        ["Documents", "Recipe", "Alpha", *map(str.title, counts), *_SHARES.values()],
        [
            [
                *key,
                float(np.mean(folds["alpha"])),
                *(whole(folds[name]) for name in counts),
                *(percent(folds[name]) for name in _SHARES),
            ]
            for key, folds in grouped(rows, "size", "recipe").items()
        ],
    )
    largest = [row for row in history if row["size"] == rows[-1]["size"]]
    axes = [
        plots.Axis("best_error", "Error of the best mask"),
        plots.Axis("mean_error", "Mean error of the population"),
        plots.Axis("kept", "Components in the best mask"),
    ]
    figure = plots.curves(largest, plots.Axis("generation", "Generation"), axes, "recipe")
    results.plot("convergence", "Cross-validation error by generation", figure)


def _select(
    study: Study, recipe: PcaGaRecipe, documents: Blocks
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    def accuracy(features: Blocks) -> float:
        model = study.fit(classifier_for(recipe.classifier, recipe.training), features)
        return study.score(model.apply(features.of(TEST)))["micro_f"]

    with documents.scoped() as documents:
        _, terms, pca, _ = fit_all_components(documents, recipe, study.context)
        components = pca.apply(terms).drop("terms").compute()
        search = genetic_selector(recipe).setParams(outputCol="features")
        selector = study.fit(search, selection_sample(components, recipe))
        found = selector.findings
        figures = {
            "alpha": pca.findings["alpha"],
            "terms": pca.findings["columns"],
            "components": found["columns"],
            "variance_share": pca.findings["variance_share"],
            "kept": found["kept"],
            "reduction": found["reduction"],
            "accuracy_all": accuracy(components),
            "accuracy_kept": accuracy(selector.apply(components)),
        }
    renamed = {"size": "kept"}  # Here, size is that of the corpus.
    return figures, [{renamed.get(k, k): v for k, v in row.items()} for row in found["history"]]
