"""Feature spaces and classifiers by corpus size: the first paper's Table 2 and Figure 6."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from featboost_spark.kernels.block import TEST
from featboost_spark.output import plots
from featboost_spark.output.results import Results, grouped, percent, whole
from featboost_spark.recipe import Recipe
from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.classifiers import classifier_for
from featboost_spark.text.pipeline import FEATURES
from featboost_spark.transport import cores
from featboost_spark.workflows.experiments.study import BY_SIZE, Study, gain_selector, recipe_names
from featboost_spark.workflows.fitting import Fitting
from featboost_spark.workflows.recipes import build_features
from featboost_spark.workflows.recipes.entity_cf import entity_vectorizer

MEASURES = {
    "precision": "Precision",
    "recall": "Recall",
    "micro_f": "Micro-F",
    "macro_f": "Macro-F",
}
_SVM, _BOOST = "crammer-singer", "adaboost"  # The paper's two.


class Space(NamedTuple):
    """One way to make features, and the methods that use it, each with its classifier."""

    recipe: Recipe
    build: Callable[[Blocks, Fitting], Blocks]
    methods: dict[str, str]


def compare(study: Study, results: Results) -> None:
    spaces, rows = _spaces(study), []
    for space in spaces:
        study.prepared(space.recipe)
    # Both of the paper's classifiers train in one task, so several spaces share the cores.
    workers = ThreadPoolExecutor(min(cores(study.documents.blocks.context), 4))
    try:
        for trial in study.trials(study.sizes(halvings=3)):
            for scored in workers.map(partial(_score_space, study, trial), spaces):
                rows += scored
    finally:
        workers.shutdown(wait=False, cancel_futures=True)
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


def _unfilled(phrases: Blocks, fitting: Fitting) -> Blocks:
    vectorizer = entity_vectorizer(fitting.recipe).setParams(outputCol=FEATURES)
    return fitting.fit("entities", vectorizer, phrases).apply(phrases).drop("phrases")


def _by_gain(tokens: Blocks, fitting: Fitting) -> Blocks:
    words = fitting.keep("words", build_features(tokens, fitting))
    return fitting.fit("selection", gain_selector(fitting.recipe), words).apply(words)


def _score_space(study: Study, trial: dict[str, int], space: Space) -> list[dict[str, Any]]:
    """All that is learned is learned here, from this fold's training rows."""
    documents = study.split(study.prepared(space.recipe), trial["size"], trial["fold"])
    fitting, rows = Fitting(space.recipe, study.request.seed), []
    try:
        features = fitting.keep(FEATURES, space.build(documents, fitting))
        for method, name in space.methods.items():
            model = study.fit(classifier_for(name, fitting.recipe.training), features)
            described = {"method": method, "classifier": name, "features": model.step.width}
            rows.append(trial | described | study.score(model.apply(features.of(TEST))))
    finally:
        fitting.release()
    return rows
