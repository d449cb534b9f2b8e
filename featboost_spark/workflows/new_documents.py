"""`featboost transform`, `predict` and `phrases`: one output row for each document."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from featboost_spark.core.block import ID, Block
from featboost_spark.core.model import FEATURES, NO_PROBABILITIES, Model
from featboost_spark.core.predictions import PredictionColumns
from featboost_spark.core.progress import Progress
from featboost_spark.core.target import Target
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.hadoop import locate
from featboost_spark.engine.reading.corpus import Corpus
from featboost_spark.engine.session import open_cluster
from featboost_spark.io.results import feature_set
from featboost_spark.io.results.feature_set import (
    FEATURE_NAMES,
    SKIPPED,
    kept_fields,
    row_table,
)
from featboost_spark.io.results.model_folder import find_model
from featboost_spark.io.results.parquet_files import write_small_table
from featboost_spark.stages.tokens.estimator import PhraseExtractor
from featboost_spark.text.pages import PageReader
from featboost_spark.workflows import writing
from featboost_spark.workflows.distributed_model import DistributedModel
from featboost_spark.workflows.documents import Documents, load_new_documents
from featboost_spark.workflows.inputs import open_corpora, open_output
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.row_output import row_output

_FEATURE_COLUMNS = (ID, "split", "label", "label_index", FEATURES)


def transform(run: str, request: Request, progress: Progress) -> dict[str, Any]:
    """Write each document's features by the saved run. Returns counts for the summary."""
    with open_cluster(request.master) as cluster:
        model = load_run(cluster, run, progress)
        steps = model.steps
        corpus = open_for_model(cluster, steps, request, progress, _FEATURE_COLUMNS)
        with open_output(cluster, request, also_read=run) as out:
            documents = _read(corpus, steps, request, progress)
            with progress.stage("transform"):
                data = model.apply(documents.blocks, [FEATURES])
                kept, long_form = kept_fields(corpus.schema), request.recipe.long_form
                writing.write_feature_tables(data, steps, kept, long_form, out.staging)
                features = writing.feature_table(steps)
                write_small_table(features, out.staging / FEATURE_NAMES)
                writing.write_skipped(documents, out.staging, SKIPPED)
            metrics = {"features": len(features), "documents": documents.survey.accounting()}
            writing.write_metrics(metrics | {"seconds": progress.seconds}, out.staging)
            return metrics


def predict(
    run: str,
    request: Request,
    progress: Progress,
    top: int | None = None,
    min_precision: float | None = None,
) -> dict[str, Any]:
    """Write each document's prediction by the saved run. Returns counts for the summary."""
    with open_cluster(request.master) as cluster:
        model = load_run(cluster, run, progress)
        _, predicted = model.steps.classifier, PredictionColumns.of(model.steps, top, min_precision)
        own = pa.schema([(ID, pa.string()), *predicted.fields])
        corpus = open_for_model(cluster, model.steps, request, progress, own.names)
        if not predicted.has_probabilities:
            progress.note(NO_PROBABILITIES)
        if predicted.threshold == math.inf:
            progress.note(
                f"No row is accepted: the run's held-out rows do not show that a precision of "
                f"{min_precision} can be kept. Ask for less, or label more rows."
            )
        with row_output(cluster, request, run, progress) as write:
            documents = _read(corpus, model.steps, request, progress)
            with progress.stage("predict"):
                data = model.apply(documents.blocks, predicted.inputs)
                schema = pa.schema([*own, *kept_fields(corpus.schema)])
                write(
                    documents, data, lambda b: row_table(b, **predicted.values(b.columns)), schema
                )
        return {"documents": documents.survey.accounting()}


def phrases(request: Request, progress: Progress) -> dict[str, Any]:
    """Write each document's noun phrases. Returns counts for the summary."""
    strings = pa.list_(pa.string())

    def table_of(block: Block) -> pa.Table:
        return feature_set.row_table(block, phrases=block["phrases"].cast(strings))

    with open_cluster(request.master) as cluster:
        (corpus,) = open_corpora(cluster, request, progress, (ID, "phrases"))
        schema = pa.schema([(ID, pa.string()), ("phrases", strings), *kept_fields(corpus.schema)])
        with row_output(cluster, request, "", progress) as write:
            documents = _read(
                corpus,
                Model(PageReader(request.seed), [], Target(), request.seed, {}),
                request,
                progress,
            )
            with progress.stage("phrases"):
                data = PhraseExtractor(request.recipe.phrases).apply(documents.blocks)
                write(documents, data, table_of, schema)
        return {"documents": documents.survey.accounting()}


def load_run(cluster: Cluster, run: str, progress: Progress) -> DistributedModel:
    """The model of a run's folder."""
    with progress.stage("load"):
        return DistributedModel.load(find_model(locate(run, cluster.context)), cluster)


def open_for_model(
    cluster: Cluster, model: Model, request: Request, progress: Progress, written: Sequence[str]
) -> Corpus:
    """The request's input. Columns that it does not name are the run's, where it has them."""
    saved, given = model.columns, request.columns
    unnamed = {part: saved[part] for part in ("id", "label") if not getattr(given, part)}
    text = given.text or tuple(saved["text"])
    columns = replace(given, text=text, side=model.side_names, optional=tuple(unnamed), **unnamed)
    request = replace(request, columns=columns)
    return open_corpora(cluster, request, progress, written, saved.get("encoding"))[0]


def _read(corpus: Corpus, model: Model, request: Request, progress: Progress) -> Documents:
    with progress.stage("read"):
        return load_new_documents(corpus, model, request.recipe.max_unreadable)
