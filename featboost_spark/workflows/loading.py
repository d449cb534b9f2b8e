"""A request's documents, as every command that learns reads them."""

from collections.abc import Sequence

from featboost_spark.core.progress import Progress
from featboost_spark.engine.reading.corpus import Corpus
from featboost_spark.io.columns import listed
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
        return load_documents(
            corpus,
            next(iter(test), None),
            request.seed,
            recipe.test_share,
            recipe.max_unreadable,
            recipe.labels,
            open_sheets(corpus.tables.cluster, request.relabel),
            normalised,
            few_labels,
        )
