"""`featboost run`: documents in; features, predictions, model, metrics and report out."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from featboost_spark.corpus.reader import Corpus
from featboost_spark.kernels.block import TEST
from featboost_spark.output.directory import OutputDirectory
from featboost_spark.output.feature_set import FEATURE_NAMES, SKIPPED, kept_fields
from featboost_spark.output.model import MODEL
from featboost_spark.output.tables import write_small_table
from featboost_spark.stages.pipeline import DistributedPipeline
from featboost_spark.stages.survey import find_repeats
from featboost_spark.version import __version__
from featboost_spark.workflows import writing
from featboost_spark.workflows.fitting import Fitting
from featboost_spark.workflows.inputs import open_corpora, open_output, read_documents
from featboost_spark.workflows.progress import Progress
from featboost_spark.workflows.reporting import write_report
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.session import spark_context
from featboost_spark.workflows.training import fit_recipe, score_baseline, score_test_rows


def run(request: Request, progress: Progress | None = None) -> dict[str, Any]:
    """Returns the content of metrics.json."""
    progress = progress or Progress()
    with spark_context(request.master) as context:
        corpora = open_corpora(context, request, progress)
        with open_output(context, request, corpora) as out:
            fitting = Fitting(request.recipe, request.seed, progress, out)
            # Jobs that nothing waits for use the cores that the recipe's small rounds leave idle.
            aside = ThreadPoolExecutor(2)
            try:
                return _run(request, corpora, fitting, out, aside)
            finally:
                aside.shutdown(wait=False, cancel_futures=True)


def _run(
    request: Request,
    corpora: Sequence[Corpus],
    fitting: Fitting,
    out: OutputDirectory,
    aside: ThreadPoolExecutor,
) -> dict[str, Any]:
    progress = fitting.progress
    documents = read_documents(corpora, request, progress)
    blocks, classes = documents.blocks, documents.classes
    repeats = aside.submit(find_repeats, blocks)
    compared = request.recipe.baseline and bool(classes and blocks.census.rows[TEST])
    if compared and not out.finished("baseline"):
        baseline = aside.submit(score_baseline, blocks, classes, request.seed)

    predicted = fit_recipe(blocks, fitting)
    columns = {name: getattr(request.columns, name) for name in ("text", "label", "id")}
    pipeline = DistributedPipeline.of(fitting.pipeline, classes, request.seed, columns)

    def write() -> None:
        kept = kept_fields(*(corpus.schema for corpus in corpora))
        saved = aside.submit(pipeline.save, out.staging / MODEL)
        long_form = request.recipe.long_form
        writing.write_feature_tables(predicted, pipeline.steps, kept, long_form, out.staging)
        saved.result()

    scores = aside.submit(score_test_rows, predicted, classes)
    described = aside.submit(writing.feature_table, pipeline.steps, predicted.pool())
    fitting.decide("write", write)
    with progress.stage("write"):
        features = described.result()
        write_small_table(features, out.staging / FEATURE_NAMES)
        writing.write_skipped(documents, out.staging, SKIPPED)
        metrics = {"features": len(features), "accuracy": None, "macro_f1": None} | scores.result()
    metrics |= {
        "baseline": fitting.decide("baseline", lambda: baseline.result()) if compared else None,
        "documents": documents.survey.accounting() | blocks.census.rows | repeats.result(),
        "classes": classes,
        "class_counts": blocks.census.class_counts.tolist(),
        "input": [note for corpus in corpora for note in corpus.notes],
        "findings": fitting.findings,
        "recipe": fitting.recipe.model_dump(mode="json"),
        "seed": request.seed,
        "version": __version__,
        "resumed": fitting.resumed,
        "seconds": progress.seconds,
    }
    with progress.stage("report"):
        write_report(metrics, features, pipeline.steps, blocks, predicted, out.staging)
    writing.write_metrics(metrics, out.staging)
    fitting.release()
    return metrics
