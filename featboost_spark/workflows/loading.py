"""A request's documents, as every command that learns reads them."""

from collections.abc import Sequence
from dataclasses import replace

from featboost_spark.core.progress import Progress
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.reading.corpus import Corpus
from featboost_spark.io.columns import listed
from featboost_spark.workflows.by_time import split_by_time
from featboost_spark.workflows.documents import Documents, load_documents
from featboost_spark.workflows.relabelling import open_sheets
from featboost_spark.workflows.request import Request


def load_request(
    corpora: Sequence[Corpus],
    request: Request,
    progress: Progress,
    normalised: bool = True,
    few_labels: bool = False,
) -> Documents:
    """The documents of `open_corpora`'s result, under the request's labels, sheets and split."""
    recipe, (corpus, *test) = request.recipe, corpora
    if not corpus.labelled and not request.relabel:
        progress.note(
            f"No label column is among {listed(corpus.columns)}, so every row is unlabelled. "
            "Name one with --label."
        )
    with progress.stage("read"):
        documents = load_documents(
            corpus,
            next(iter(test), None),
            request.seed,
            0.0 if request.time else recipe.test_share,
            recipe.max_unreadable,
            recipe.labels,
            open_sheets(corpus.tables.cluster, request.relabel),
            normalised,
            few_labels,
        )
        return replace(documents, blocks=in_time_order(documents.blocks, documents, request))


def in_time_order(blocks: Blocks, documents: Documents, request: Request) -> Blocks:
    """The documents' blocks under the request's `--time`, if it has one."""
    if not request.time:
        return blocks
    is_split = request.test or documents.survey.has_split
    share = 0.0 if is_split else request.recipe.test_share
    return split_by_time(blocks, request.time, share, request.recipe.columns)
