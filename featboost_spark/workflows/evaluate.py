"""`featboost evaluate`: a saved run's scores on new labelled documents, and signs of drift."""

import json
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from featboost_spark.core.block import HASH, ID, LABEL, LABEL_TEXT, TEXT
from featboost_spark.core.model import FAMILIARITY, FEATURES, Model
from featboost_spark.core.predictions import LEAST_FAMILIARITY, PredictionColumns
from featboost_spark.core.progress import Progress
from featboost_spark.core.settings import changed
from featboost_spark.engine.blocks import IN_A_PARTITION, Blocks
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.hadoop import locate
from featboost_spark.engine.reading.corpus import Corpus
from featboost_spark.engine.session import open_cluster
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.columns import listed
from featboost_spark.io.location import Location
from featboost_spark.io.results.directory import check_output
from featboost_spark.io.results.feature_set import FEATURE_NAMES, SKIPPED
from featboost_spark.report.evaluation import write_evaluation
from featboost_spark.report.features import are_terms
from featboost_spark.validation import drift
from featboost_spark.validation.paired import (
    headline_scores,
    joint_counts,
    paired_test,
    predictions_by_block,
)
from featboost_spark.validation.scoring import score_decisions, score_test_rows
from featboost_spark.validation.settings import LabelSettings
from featboost_spark.version import __version__
from featboost_spark.workflows import writing
from featboost_spark.workflows.distributed_model import DistributedModel
from featboost_spark.workflows.documents import Documents, load_new_documents
from featboost_spark.workflows.inputs import open_output
from featboost_spark.workflows.new_documents import load_run, open_for_model
from featboost_spark.workflows.request import Request


class _Scored(NamedTuple):
    """The input as one run reads and predicts it."""

    steps: Model
    corpus: Corpus
    documents: Documents
    predicted: Blocks
    scores: dict[str, Any]


def evaluate(
    run: str, request: Request, progress: Progress | None = None, against: str | None = None
) -> dict[str, Any]:
    """Write metrics.json and report.html. Returns the content of the first.

    `run` and `against` are the folders of runs. The second is compared by a paired test.
    """
    progress = progress or Progress()
    with open_cluster(request.master) as cluster:
        models = {path: load_run(cluster, path, progress) for path in (run, against) if path}
        if len({model.steps.target.several for model in models.values()}) > 1:
            raise FeatBoostError(
                "One run gives a document several labels and the other one, so they cannot be "
                "compared. Evaluate each by itself."
            )
        read = [locate(path, cluster.context) for path in models]
        check_output(locate(request.out, cluster.context), request.overwrite, read)
        with open_output(cluster, request, also_read=run) as out:
            scored = {
                path: _score(cluster, path, models[path], request, progress) for path in models
            }
            steps, corpus, documents, predicted, scores = scored[run]
            with progress.stage("evaluate"):
                features = writing.feature_table(steps, predicted)
                metrics = scores | score_decisions(predicted, steps)
                metrics["drift"] = _find_drift(read[0], metrics, features, scored[run])
                metrics["against"] = (
                    {"run": against} | _compare(scored[run], scored[against]) if against else None
                )
                writing.write_skipped(documents, out.staging, SKIPPED)
            unlabelled = documents.survey.read - scores["scored_rows"]
            metrics |= {
                "run": run,
                "documents": documents.accounting() | {"unlabelled": unlabelled},
                "classes": steps.target.classes,
                "input": corpus.notes,
                "version": __version__,
                "seconds": progress.seconds,
            }
            with progress.stage("report"):
                write_evaluation(metrics, features["name"], steps, predicted, out.staging)
            writing.write_metrics(metrics, out.staging)
    return metrics


def _score(
    cluster: Cluster, run: str, model: DistributedModel, request: Request, progress: Progress
) -> _Scored:
    steps = model.steps
    width = steps.classifier.width
    corpus = open_for_model(cluster, steps, request, progress, ())
    with progress.stage("read"):
        documents = load_new_documents(
            corpus, _as_asked(steps, request), request.recipe.max_unreadable
        )
    if not documents.survey.test_labels:
        raise FeatBoostError(
            f"No row has a label to score against. Name one of {listed(corpus.columns)} with "
            "--label, or use featboost predict."
        )
    with progress.stage("predict"):
        wanted = PredictionColumns.of(steps).inputs
        applied = model.apply(documents.blocks, wanted)
        predicted = applied.select(ID, HASH, TEXT, LABEL, LABEL_TEXT, FEATURES, *wanted).cache()
        scores = score_test_rows(predicted)
    known = [scores["per_class"][name]["support"] for name in steps.target.classes]
    if scores["unseen_test_labels"] and not any(known):
        raise FeatBoostError(
            f"None of the labels, such as {listed(list(scores['unseen_test_labels'])[:3])}, is a "
            f"class of {run}, which has {listed(steps.target.classes, 5)}. Check --label."
        )
    return _Scored(steps, corpus, documents, predicted, {"features": width} | scores)


def _as_asked(steps: Model, request: Request) -> Model:
    """The model, reading the request's --unlabelled values as no label, beside its own."""
    labels = steps.columns.get("labels") or LabelSettings()
    missing = [*labels.unlabelled, *request.recipe.labels.unlabelled]
    return replace(
        steps, columns=steps.columns | {"labels": changed(labels, {"unlabelled": missing})}
    )


def _compare(ours: _Scored, theirs: _Scored) -> dict[str, Any]:
    """The other run's scores, and how far ours are ahead of them."""
    first, second = (predictions_by_block(side.predicted) for side in (ours, theirs))
    paired = paired_test(
        joint_counts(first, second, span=IN_A_PARTITION), ours.steps.seed, ours.steps.target.several
    )
    return headline_scores(theirs.scores) | {
        "features": theirs.scores["features"],
        "paired": paired,
    }


def _find_drift(
    run: Location, metrics: dict[str, Any], features: pa.Table, new: _Scored
) -> dict[str, Any]:
    """`drift` in metrics.json. A model without its run's folder has less to be compared with."""
    rows, saved_metrics = metrics["scored_rows"], run / writing.METRICS
    found = {
        "has_reference": saved_metrics.exists() and (run / FEATURE_NAMES).exists(),
        "missed_precisions": drift.missed_precisions(metrics.get("automation") or [], rows),
        "accuracy": None,
        "unfamiliar": None,
        "classes": [],
        "terms": [],
    }
    if not found["has_reference"]:
        return found
    saved = json.loads(saved_metrics.read_bytes())
    if saved["accuracy"] is not None:
        found["accuracy"] = drift.accuracy_shift(saved, metrics)
    read = new.documents.survey.read
    if new.steps.has_probabilities:
        strange = new.predicted.reduce(lambda block: (block[FAMILIARITY] < LEAST_FAMILIARITY).sum())
        held_out_rows = saved["findings"]["calibration"]["held_out_rows"]
        found["unfamiliar"] = drift.unfamiliar_shift(strange / read, read, held_out_rows)
    classes, trained = saved["classes"], saved["documents"]["train"]
    supports = np.array([metrics["per_class"][name]["support"] for name in classes])
    before = pq.read_table(pa.py_buffer((run / FEATURE_NAMES).read_bytes()), columns=["density"])
    terms = np.flatnonzero(are_terms(features))
    return found | {
        "classes": drift.class_shifts(
            classes, np.divide(saved["class_counts"], trained), supports / rows, trained, rows
        ),
        "terms": drift.term_shifts(
            features["name"].take(terms).to_pylist(),
            before["density"].to_numpy()[terms],
            features["density"].to_numpy()[terms],
            trained + saved["documents"]["unlabelled"],
            read,
        ),
    }
