"""What the feature spaces look like: the first paper's Figures 1 and 3 to 5, and Table 3."""

from typing import Any

from featboost_spark.core.block import TRAIN
from featboost_spark.errors import FeatBoostError
from featboost_spark.recipes.building import build_features
from featboost_spark.recipes.entity_cf.build import entity_vectorizer
from featboost_spark.recipes.entity_cf.threshold import FOLDS, best_threshold, try_thresholds
from featboost_spark.stages.terms.counting import count_terms
from featboost_spark.workflows.experiments import plots
from featboost_spark.workflows.experiments.filled import describe_filling
from featboost_spark.workflows.experiments.results import Results, percent
from featboost_spark.workflows.experiments.study import BY_SIZE, Study, gain_selector


def spaces(study: Study, results: Results) -> None:
    """Add the class sizes, feature counts, filled spaces and thresholds to `results`."""
    sizes = study.sizes(halvings=3)
    for name in ("tf-idf", "entity-cf"):
        study.prepared(study.recipe(name))
    _class_sizes(study, results)
    _feature_counts(study, sizes, results)
    with study.progress.stage("filling"):
        describe_filling(study, sizes[-1], results)
    with study.progress.stage("threshold"):
        _thresholds(study, sizes[-1], results)


def _class_sizes(study: Study, results: Results) -> None:
    counts = study.documents.blocks.counts.class_counts.tolist()
    ranked = sorted(
        zip(study.documents.blocks.target.classes, counts, strict=True), key=lambda pair: -pair[1]
    )
    results.store("class_sizes", [{"label": label, "documents": count} for label, count in ranked])
    results.heading("Class sizes")
    results.table(["Class", "Training documents"], ranked)
    labels, sizes = zip(*ranked, strict=True)
    figure = plots.by_class(labels, {"Training documents": sizes}, "Training documents")
    results.plot("class_sizes", "Documents in each class", figure)


def _feature_counts(study: Study, sizes: list[int], results: Results) -> None:
    counts = {}
    for size in sizes:
        with study.progress.stage(f"{size:,} documents"):
            counts[size] = _count_features(study, size)
    rows = [
        {"size": size, "space": space, "features": count}
        for size, found in counts.items()
        for space, count in found.items()
    ]
    results.store("feature_counts", rows)
    results.heading("Features by corpus size")
    results.say(
        "Counted without the test rows. Entities are held to `entities.min_df`, so the words "
        "within that limit and the entities without it stand beside them."
    )
    results.table(
        ["Documents", *counts[sizes[0]]],
        [[size, *found.values()] for size, found in counts.items()],
    )
    figure = plots.curves(rows, BY_SIZE, [plots.Axis("features", "Features", log=True)], "space")
    results.plot("feature_counts", "Features by corpus size", figure)


def _count_features(study: Study, size: int) -> dict[str, int]:
    words, entities = study.recipe("tf-idf"), study.recipe("entity-cf")
    tokens, phrases = (
        study.sample(study.prepared(r), size).without_test() for r in (words, entities)
    )
    if not tokens.counts.rows[TRAIN]:
        raise FeatBoostError(f"A sample of {size:,} has no training row. Use a larger --size.")
    vectorizer = entity_vectorizer(entities)
    selected = study.fit(
        gain_selector(words), build_features(tokens, words, study.context).rows
    ).findings
    found: dict[str, Any] = study.fit(vectorizer, phrases).findings
    limited = words.terms.model_copy(update={"min_df": entities.entities.min_df})
    return {
        "Words": selected["columns"],
        "IG": selected["kept"],
        "Entities": found["kept"],
        "Words within the limit": count_terms(tokens, "tokens", limited)[2],
        "All entities": found["distinct"],
    }


def _thresholds(study: Study, size: int, results: Results) -> None:
    recipe = study.recipe("entity-cf")
    phrases = study.sample(study.prepared(recipe), size)
    trials = try_thresholds(phrases, entity_vectorizer(recipe), recipe, study.request.seed)
    chosen = best_threshold(trials)
    results.store("thresholds", [row | {"chosen": row["threshold"] == chosen} for row in trials])
    results.heading("The threshold ξ")
    results.say(
        f"{FOLDS.count}-fold cross-validation within the training rows picks ξ = {chosen}. MAE "
        "is on hidden values of present features. Purity is the share of candidates in the "
        "document's own class."
    )
    results.table(
        ["ξ", "Candidates a document", "MAE", "Purity (%)", "Accuracy (%)"],
        [
            [
                t["threshold"],
                t["candidates"],
                t["mae"],
                percent(t["purity"]),
                percent(t["accuracy"]),
            ]
            for t in trials
        ],
    )
    axes = [
        plots.Axis("mae", "MAE"),
        plots.Axis("purity", "Purity (%)", scale=100),
        plots.Axis("accuracy", "Validation accuracy (%)", scale=100),
    ]
    figure = plots.curves(trials, plots.Axis("threshold", "ξ"), axes)
    results.plot("thresholds", "MAE, purity and accuracy against ξ", figure)
