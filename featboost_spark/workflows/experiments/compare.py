"""Feature spaces and classifiers by corpus size: the first paper's Table 2 and Figure 6."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

from featboost_spark.core.model import FEATURES
from featboost_spark.core.settings import changed
from featboost_spark.engine.blocks import Blocks
from featboost_spark.recipes.building import build_features
from featboost_spark.recipes.context import FitContext, FittedFeatures
from featboost_spark.recipes.entity_cf.build import entity_vectorizer
from featboost_spark.recipes.entity_cf.settings import EntityCfRecipe
from featboost_spark.recipes.settings import ClassifierName, Recipe
from featboost_spark.stages.classifiers.steps import Classifier
from featboost_spark.workflows.background import background_jobs
from featboost_spark.workflows.experiments import plots
from featboost_spark.workflows.experiments.results import Results, grouped, percent, whole
from featboost_spark.workflows.experiments.study import BY_SIZE, Study, gain_selector, recipe_names
from featboost_spark.workflows.fitting import fit_classifier

MEASURES = {
    "precision": "Precision",
    "recall": "Recall",
    "micro_f": "Micro-F",
    "macro_f": "Macro-F",
}
# The paper's two classifiers.
_SVM: ClassifierName = "crammer-singer"
_BOOST: ClassifierName = "adaboost"


class Space(NamedTuple):
    """One way to make features, and the methods that use it, each with its classifier."""

    recipe: Recipe
    build: Callable[[Blocks, Any, FitContext], FittedFeatures]
    methods: dict[str, ClassifierName]


def compare(study: Study, results: Results) -> None:
    """Score every method at each size and fold, and add the table and plot to `results`."""
    spaces, rows = _spaces(study), []
    for space in spaces:
        study.prepared(space.recipe)
    # Both of the paper's classifiers train in one task, so several spaces share the cores.
    with background_jobs(min(study.documents.blocks.cluster.cores, 4)) as workers:
        for trial in study.trials(study.sizes(halvings=3)):
            for scored in workers.map(partial(_score_space, study, trial), spaces):
                rows += scored
    results.store("scores", rows)

    results.say(
        f"{study.describe_validation()} Figures are in per cent; precision and recall are averaged "
        "over the classes. SVM is Crammer and Singer's, and Boost is AdaBoost.MH with "
        f"{spaces[0].recipe.training.rounds} rounds."
    )
    results.table(
        ["Documents", "Method", "Features", *MEASURES.values()],
        [
            [size, method, whole(folds["features"]), *(percent(folds[name]) for name in MEASURES)]
            for (size, method), folds in grouped(rows, "size", "method").items()
        ],
    )
    axes = [plots.Axis(name, f"{title} (%)", scale=100) for name, title in MEASURES.items()]
    results.plot("scores", "Scores by corpus size", plots.curves(rows, BY_SIZE, axes, "method"))


def _spaces(study: Study) -> list[Space]:
    words, entities = study.recipe("tf-idf"), study.recipe("entity-cf")
    spaces = [
        Space(words, build_features, {"VSIM": "vsim", "SVM-No": _SVM}),
        Space(entities, _unfilled, {"B-CF-SVM": _SVM, "B-CF-Boost": _BOOST}),
        Space(words, _by_gain, {"IG-SVM": _SVM, "IG-Boost": _BOOST}),
        Space(entities, build_features, {"A-CF-SVM": _SVM, "A-CF-Boost": _BOOST}),
    ]
    for name, source in recipe_names(study.recipes).items():
        recipe = study.recipe(source)
        spaces.append(Space(recipe, build_features, {name: recipe.classifier}))
    return spaces


def _unfilled(phrases: Blocks, recipe: EntityCfRecipe, context: FitContext) -> FittedFeatures:
    vectorizer = entity_vectorizer(recipe).setParams(outputCol=FEATURES)
    entities = context.fit("entities", vectorizer, phrases)
    return FittedFeatures([entities], entities.apply(phrases).drop("phrases").compute(), recipe)


def _by_gain(tokens: Blocks, recipe: Recipe, context: FitContext) -> FittedFeatures:
    words = build_features(tokens, recipe, context)
    selection = context.fit("selection", gain_selector(recipe), words.rows)
    return FittedFeatures([*words.stages, selection], selection.apply(words.rows).compute(), recipe)


def _score_space(study: Study, trial: dict[str, int], space: Space) -> list[dict[str, Any]]:
    """All that is learned is learned here, from this fold's training rows."""
    rows = []
    with study.split(study.prepared(space.recipe), trial["size"], trial["fold"]).scoped() as split:
        features = space.build(split, space.recipe, study.context)
        for method, name in space.methods.items():
            recipe = changed(features.recipe, {"classifier": name})
            fit = fit_classifier(replace(features, recipe=recipe), study.context)
            width = cast(Classifier, fit.links[-1].step).width
            described = {"method": method, "classifier": name, "features": width}
            rows.append(trial | described | study.score(fit.rows))
    return rows
