"""Fitting a whole recipe with its classifier, and scoring it on the test rows."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from featboost_spark.errors import FeatBoostError
from featboost_spark.kernels import scoring
from featboost_spark.kernels.block import LABEL_TEXT, TEST, TRAIN, Block
from featboost_spark.recipe import load_recipe
from featboost_spark.settings.limits import MAX_CLASSES
from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.classifiers import classifier_for
from featboost_spark.stages.few_labels import with_guesses
from featboost_spark.text.pipeline import FEATURES, PREDICTION
from featboost_spark.workflows.fitting import Fitting
from featboost_spark.workflows.recipes import build_features

BASELINE_ROWS = 100_000


def fit_recipe(documents: Blocks, fitting: Fitting) -> Blocks:
    """The documents with features and, given classes, predictions for the rows not trained on."""
    features = fitting.keep("features", build_features(documents, fitting))
    if not documents.classes:
        return features
    classifier = classifier_for(fitting.recipe.classifier, fitting.recipe.training)
    model = fitting.fit("classifier", classifier, with_guesses(features))
    fitting.pipeline.append(model)
    link = documents.context.broadcast(model.link())
    return features.add(
        lambda block: {} if block.role == TRAIN else link.value.apply(block.columns),
        link.value.outputs,
    )


def score_test_rows(predicted: Blocks, classes: list[str]) -> dict[str, Any]:
    """Nothing where no test row has a label. A label unseen in training is always an error."""
    if not classes or not predicted.census.rows[TEST]:
        return {}
    pairs = predicted.of(TEST).reduce(_count_pairs)
    unseen = sorted({label for label, _ in pairs}.difference(classes))
    if len(unseen) > MAX_CLASSES:
        raise FeatBoostError(
            f"The test rows have over {MAX_CLASSES:,} labels that training never saw. "
            "Check their label column."
        )
    if not pairs:
        return {}
    labels = classes + unseen
    places = {label: place for place, label in enumerate(labels)}
    confusion = np.zeros((len(labels), len(labels)), np.int64)
    for (label, prediction), rows in pairs.items():
        confusion[places[label], prediction] = rows
    figures = scoring.per_class(confusion)
    return scoring.summarise(confusion) | {
        "scored_rows": pairs.total(),
        "per_class": {
            label: {name: values[place].item() for name, values in figures.items()}
            for label, place in places.items()
        },
        "unseen_test_labels": {label: int(confusion[places[label]].sum()) for label in unseen},
        "confusion": [
            {"label": label, "prediction": labels[prediction], "rows": rows}
            for (label, prediction), rows in sorted(pairs.items())
        ],
    }


def _count_pairs(block: Block) -> Counter[tuple[str, int]]:
    table = pa.table({"label": block[LABEL_TEXT], "predicted": block[PREDICTION]}).drop_null()
    counted = table.group_by(["label", "predicted"]).aggregate([([], "count_all")]).to_pydict()
    pairs = zip(counted["label"], counted["predicted"], strict=True)
    return Counter(dict(zip(pairs, counted["count_all"], strict=True)))


def score_baseline(documents: Blocks, classes: list[str], seed: int) -> dict[str, Any]:
    """Plain TF-IDF and a linear SVM on the same split, from at most BASELINE_ROWS training rows."""
    labelled = documents.of(TRAIN, TEST).sample(BASELINE_ROWS, only=TRAIN)
    recipe = load_recipe("tf-idf", {"terms.dtype": "float32"})
    fitting = Fitting(recipe, seed)
    try:
        scores = score_test_rows(fit_recipe(labelled, fitting), classes)
    except FeatBoostError as error:  # Such as text without one word of two letters.
        return {"unavailable": str(error)}
    finally:
        fitting.release()
    kept = {key: scores[key] for key in ("accuracy", "accuracy_interval", "macro_f1") if scores}
    width = fitting.findings["vocabulary"]["kept"]
    return kept | {FEATURES: width, "training_rows": labelled.census.rows[TRAIN]}
