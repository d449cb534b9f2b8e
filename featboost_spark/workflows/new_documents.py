"""`featboost transform`, `predict` and `phrases`: one output row for each document."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark import RDD, SparkContext

from featboost_spark.corpus.columns import Columns, loose
from featboost_spark.corpus.reader import Corpus, read_corpus
from featboost_spark.kernels.block import ID, Block
from featboost_spark.output import feature_set
from featboost_spark.output.feature_set import (
    FEATURE_NAMES,
    PREDICTION_COLUMNS,
    RUN_COLUMNS,
    SKIPPED,
    kept_fields,
)
from featboost_spark.output.model import find_model
from featboost_spark.output.single_file import require_replaceable, write_whole
from featboost_spark.output.spreadsheet import write_csv
from featboost_spark.output.tables import write_small_table, write_tables
from featboost_spark.stages.blocks import IN_A_PARTITION, Blocks
from featboost_spark.stages.documents import Documents, load_new_documents
from featboost_spark.stages.exchange import gather
from featboost_spark.stages.pipeline import DistributedPipeline
from featboost_spark.stages.tokens import PhraseExtractor
from featboost_spark.storage import Location
from featboost_spark.text.pipeline import FEATURES
from featboost_spark.workflows import writing
from featboost_spark.workflows.inputs import input_locations, open_corpora, open_output
from featboost_spark.workflows.progress import Progress
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.session import spark_context

TableOf = Callable[[Block], pa.Table]


def transform(run: str, request: Request, progress: Progress) -> dict[str, Any]:
    with spark_context(request.master) as context:
        pipeline, corpus = _open_run(context, run, request, progress, RUN_COLUMNS)
        steps = pipeline.steps
        with open_output(context, request, also_read=run) as out:
            documents = _read(corpus, steps.classes, steps.seed, request, progress)
            with progress.stage("transform"):
                data = pipeline.apply(documents.blocks, [FEATURES])
                kept, long_form = kept_fields(corpus.schema), request.recipe.long_form
                writing.write_feature_tables(data, steps, kept, long_form, out.staging)
                features = writing.feature_table(steps)
                write_small_table(features, out.staging / FEATURE_NAMES)
                writing.write_skipped(documents, out.staging, SKIPPED)
            metrics = {"features": len(features), "documents": documents.survey.accounting()}
            writing.write_metrics(metrics | {"seconds": progress.seconds}, out.staging)
            return metrics


def predict(run: str, request: Request, progress: Progress) -> dict[str, Any]:
    with spark_context(request.master) as context:
        pipeline, corpus = _open_run(context, run, request, progress, PREDICTION_COLUMNS)
        _, classes = pipeline.steps.classifier, pipeline.steps.classes
        schema = feature_set.prediction_schema(kept_fields(corpus.schema), identity=1)
        with _row_output(context, request, run) as write:
            documents = _read(corpus, classes, pipeline.steps.seed, request, progress)
            with progress.stage("predict"):
                table_of = partial(feature_set.prediction_table, classes=classes)
                write(documents, pipeline.apply(documents.blocks), table_of, schema)
        return {"documents": documents.survey.accounting()}


def phrases(request: Request, progress: Progress) -> dict[str, Any]:
    strings = pa.list_(pa.string())

    def table_of(block: Block) -> pa.Table:
        return feature_set.row_table(block, phrases=block["phrases"].cast(strings))

    with spark_context(request.master) as context:
        (corpus,) = open_corpora(context, request, progress, (ID, "phrases"))
        schema = pa.schema([(ID, pa.string()), ("phrases", strings), *kept_fields(corpus.schema)])
        with _row_output(context, request, "") as write:
            documents = _read(corpus, [], request.seed, request, progress)
            with progress.stage("phrases"):
                data = PhraseExtractor(request.recipe.phrases).apply(documents.blocks)
                write(documents, data, table_of, schema)
        return {"documents": documents.survey.accounting()}


def _open_run(
    context: SparkContext, run: str, request: Request, progress: Progress, written: Sequence[str]
) -> tuple[DistributedPipeline, Corpus]:
    """Columns that the request does not name are the run's own, where the input has them."""
    with progress.stage("load"):
        pipeline = DistributedPipeline.load(find_model(Location.of(run, context)), context)
    saved, given = pipeline.steps.columns, request.columns
    columns = replace(given, text=given.text or tuple(saved["text"]))
    unnamed = [part for part in ("id", "label") if saved[part] and not getattr(given, part)]
    if unnamed:
        found = read_corpus(context, request.input, Columns(columns.text), request.encoding).columns
        present = [part for part in unnamed if loose(saved[part]) in map(loose, found)]
        columns = replace(columns, **{part: saved[part] for part in present})
    return pipeline, open_corpora(context, replace(request, columns=columns), progress, written)[0]


def _read(
    corpus: Corpus, classes: list[str], seed: int, request: Request, progress: Progress
) -> Documents:
    with progress.stage("read"):
        return load_new_documents(corpus, classes, seed, request.recipe.max_unreadable)


@contextmanager
def _row_output(context: SparkContext, request: Request, run: str) -> Iterator[Callable[..., None]]:
    """The writer of one CSV file if the path ends so, or else of a folder of Parquet parts."""
    if request.out.lower().endswith(".csv"):
        target = Location.of(request.out, context)
        require_replaceable(target, request.overwrite, input_locations(context, request, run))
        yield partial(_write_csv, target)
    else:
        with open_output(context, request, also_read=run) as out:
            yield partial(_write_parquet, out.staging)


def _write_parquet(
    folder: Location, documents: Documents, data: Blocks, table_of: TableOf, schema: pa.Schema
) -> None:
    parts = data.rdd.map(lambda block: ("", writing.part_name(block), table_of(block)))
    write_tables(parts, {"": schema}, folder)
    writing.write_skipped(documents, folder, f"_{SKIPPED}")


def _write_csv(
    target: Location, documents: Documents, data: Blocks, table_of: TableOf, schema: pa.Schema
) -> None:
    tables = data.rdd.map(lambda block: (block.number, table_of(block).select(schema.names)))
    in_order = gather(tables, data.numbers // IN_A_PARTITION, lambda n: n // IN_A_PARTITION)
    _replace_with_csv(in_order.map(lambda group: group[1][0]), target)
    if documents.survey.skipped:
        _replace_with_csv(documents.skipped, target.parent / f"{target.name}.{SKIPPED}.csv")


def _replace_with_csv(tables: RDD, target: Location) -> None:
    write_whole(target, partial(write_csv, tables.toLocalIterator(prefetchPartitions=True)))
