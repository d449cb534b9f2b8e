"""Opening a request's corpora and its output folder."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from featboost_spark.core.progress import Progress
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.hadoop import locate
from featboost_spark.engine.reading.corpus import Corpus, read_corpus
from featboost_spark.io.location import Location
from featboost_spark.io.results.directory import OutputDirectory
from featboost_spark.io.results.feature_set import RUN_COLUMNS, check_kept_names
from featboost_spark.version import __version__
from featboost_spark.workflows.request import Request

_WEIGHT_FILES = (("phrases", "weights"), ("meaning", "vectors"))  # Settings that name a file.
_NO_EFFECT: dict[str, Any] = {"out": "", "master": None, "conf": (), "overwrite": False}


def open_corpora(
    cluster: Cluster,
    request: Request,
    progress: Progress,
    written: Sequence[str] = RUN_COLUMNS,
    fallback_encoding: str | None = None,
) -> list[Corpus]:
    """The input, then the test input if there is one. Paths and columns are checked.

    No kept column may have one of the `written` names. Files that are not Unicode are read in
    `fallback_encoding`, such as a saved run's `Corpus.encoding`, unless the request names one.
    """
    check_kept_names(request.columns.keep, written)
    with progress.stage("read"):
        corpora = [
            read_corpus(cluster, source, request.columns, request.encoding, fallback_encoding)
            for source in request.sources
        ]
    for note in (note for corpus in corpora for note in corpus.notes):
        progress.note(note)
    return corpora


def input_locations(cluster: Cluster, request: Request, also_read: str) -> list[Location]:
    """Every path that the command reads, and that its output therefore may not replace."""
    paths = [path for path in (*request.sources, *request.relabel, also_read) if path]
    return [locate(path, cluster.context) for path in paths if not path.startswith("table:")]


def open_output(
    cluster: Cluster, request: Request, resumable: Sequence[Corpus] = (), also_read: str = ""
) -> OutputDirectory:
    """Given the corpora, an interrupted run on just these and this request is resumed."""
    settings = request.recipe.model_dump()
    weights = filter(None, (settings.get(section, {}).get(key) for section, key in _WEIGHT_FILES))
    identity = (
        [corpus.fingerprint for corpus in resumable],
        [locate(path, cluster.context).files() for path in weights],
        (request.recipe.model_dump_json(), request.recipe.model_dump_json(exclude_unset=True)),
        # Every other option counts, except those that cannot change the result.
        replace(request, recipe=None, input="", test=None, **_NO_EFFECT),
        __version__,
    )
    return OutputDirectory(
        locate(request.out, cluster.context),
        overwrite=request.overwrite,
        inputs=input_locations(cluster, request, also_read),
        fingerprint=hashlib.sha256(repr(identity).encode()).hexdigest() if resumable else "",
    )
