"""`featboost run`: documents in; features, predictions, model, metrics and report out."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any

import pyarrow as pa

from featboost_spark.core.block import KEPT, TEST
from featboost_spark.core.model import CANDIDATES, FEATURES
from featboost_spark.core.progress import Progress
from featboost_spark.engine.session import open_cluster
from featboost_spark.io.location import Location
from featboost_spark.io.results.feature_set import FEATURE_NAMES, SKIPPED, kept_fields
from featboost_spark.io.results.model_folder import MODEL
from featboost_spark.io.results.parquet_files import write_small_table
from featboost_spark.recipes.context import FitContext
from featboost_spark.report.gathering import write_report
from featboost_spark.report.page import prepare_templates
from featboost_spark.validation.scoring import score_decisions, score_test_rows
from featboost_spark.version import __version__
from featboost_spark.workflows import writing
from featboost_spark.workflows.background import background_jobs
from featboost_spark.workflows.baseline import score_baseline
from featboost_spark.workflows.distributed_model import DistributedModel
from featboost_spark.workflows.fitting import Fit, fit_predictions, fit_recipe
from featboost_spark.workflows.inputs import open_corpora, open_output
from featboost_spark.workflows.loading import load_request
from featboost_spark.workflows.relabelling import open_sheets
from featboost_spark.workflows.repeats import count_copies, count_repeated_ids
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.reusing import EarlierRun


def run(request: Request, progress: Progress | None = None) -> dict[str, Any]:
    """Fit the request's recipe and write its result folder. Returns the content of metrics.json."""
    progress = progress or Progress()
    with ExitStack() as stack:
        cluster = stack.enter_context(open_cluster(request.master))
        earlier = (
            EarlierRun.open(cluster, request.features_from, progress)
            if request.features_from
            else None
        )
        request = earlier.completed(request) if earlier else request
        corpora = open_corpora(cluster, request, progress)
        sheets = open_sheets(cluster, request.relabel)
        out = stack.enter_context(
            open_output(
                cluster, request, [*corpora, *sheets] * (not earlier), request.features_from or ""
            )
        )
        background = stack.enter_context(background_jobs())
        background.submit(prepare_templates)
        context, resumed = FitContext(request.seed, progress, out), out.finished_stages()

        if earlier:
            documents, kept_features = earlier.features(corpora, request, context)
            earlier.pass_on(cluster, out.staging)
        else:
            documents = load_request(corpora, request, progress)
        blocks = documents.blocks
        repeats = background.submit(count_repeated_ids, blocks)
        has_baseline = request.recipe.baseline and blocks.target and blocks.counts.rows[TEST]
        if has_baseline and "baseline" not in resumed:
            baseline = background.submit(score_baseline, blocks, request.seed)

        if earlier:
            fit = fit_predictions(blocks, kept_features, context)
        else:
            fit = fit_recipe(blocks, request.recipe, context, request.side)
        columns = {name: getattr(request.columns, name) for name in ("text", "label", "id")}
        columns |= {"side": request.side, "encoding": corpora[0].encoding}
        model = fit.model(documents.reader, columns)
        # Several jobs read the predictions, and none of them the far larger features.
        predicted = fit.rows.drop(FEATURES, CANDIDATES, KEPT).cache()
        copies = background.submit(count_copies, predicted)
        scores = background.submit(score_test_rows, predicted)
        decisions = background.submit(score_decisions, predicted, model.steps)
        described = background.submit(writing.feature_table, model.steps, fit.rows.without_test())
        if has_baseline and "baseline" not in resumed:
            paired = background.submit(
                lambda: baseline.result().compared_with(predicted, request.seed)
            )

        kept = kept_fields(*(corpus.schema for corpus in corpora))
        context.decide("write", partial(_write_results, fit, model, kept, out.staging, background))
        with progress.stage("write"):
            features = described.result()
            write_small_table(features, out.staging / FEATURE_NAMES)
            writing.write_skipped(documents, out.staging, SKIPPED)
            metrics: dict[str, Any] = {
                "features": len(features),
                "accuracy": None,
                "macro_f1": None,
            }
            metrics |= scores.result() | decisions.result()
            copy_counts, scores_without_copies = copies.result()

        metrics |= {
            "baseline": context.decide("baseline", lambda: paired.result())
            if has_baseline
            else None,
            "documents": documents.accounting()
            | blocks.counts.rows
            | repeats.result()
            | copy_counts,
            "without_near_copies": scores_without_copies,
            "classes": blocks.target.classes,
            "several_labels": blocks.target.several,
            "class_counts": blocks.counts.class_counts.tolist(),
            "input": [note for corpus in corpora for note in corpus.notes],
            "findings": fit.findings,
            "recipe": fit.recipe.model_dump(mode="json"),
            "seed": request.seed,
            "version": __version__,
            "resumed": [name for name in progress.seconds if name in resumed],
            "seconds": progress.seconds,
        }
        with progress.stage("report"):
            write_report(metrics, features, model.steps, blocks, fit.rows, out.staging)
        writing.write_metrics(metrics, out.staging)
        return metrics


def _write_results(
    fit: Fit,
    model: DistributedModel,
    kept: Sequence[pa.Field],
    folder: Location,
    background: ThreadPoolExecutor,
) -> None:
    saved = background.submit(model.save, folder / MODEL)
    writing.write_feature_tables(fit.rows, model.steps, kept, fit.recipe.long_form, folder)
    saved.result()
