"""From a command's arguments to its workflow. Heavy imports wait until Spark is starting."""

from __future__ import annotations

import gc
import importlib
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from featboost_spark.core.progress import Progress
    from featboost_spark.workflows.request import Request


def request_from(given: dict[str, Any], recipe: Any = None) -> Request:
    """A request from a command's arguments. Settings are checked here, before Spark starts."""
    from featboost_spark.io.columns import Columns
    from featboost_spark.recipes.loading import load_recipe, parse_assignments
    from featboost_spark.workflows.request import Request

    settings = parse_assignments(given.get("assignments") or ())
    settings |= {"encoder.model": given["encoder"]} if given.get("encoder") else {}
    columns = Columns(
        tuple(given["text"] or (() if "directory" in given else ("text",))),
        keep=tuple(dict.fromkeys(given.get("keep") or ())),
        label=given.get("label"),
        id=given.get("id"),
        split=given.get("split"),
        group=given.get("group"),
    )
    plain = {key: given[key] for key in ("test", "encoding", "seed", "master") if key in given}
    return Request(
        given["source"],
        given["out"],
        recipe=recipe or load_recipe(given.get("recipe", "auto"), settings),
        columns=columns,
        conf=tuple(given["conf"] or ()),
        overwrite=given["overwrite"],
        **plain,
    )


@contextmanager
def started(
    module: str, request: Request, *others: str, fits: bool = True
) -> Iterator[tuple[Any, Progress]]:
    """A running Spark, with the named module of `workflows` and the terminal's progress.

    `others` are any paths that the command uses beside the request's. A small job gets no JVM,
    unless it `fits` something.
    """
    name = f"featboost_spark.workflows.{module}"
    paths = [str(path) for path in (*request.sources, request.out, *others) if path]
    with _quiet_interruption(), ExitStack() as stack:
        from featboost_spark.cli.terminal import TerminalProgress
        from featboost_spark.engine.in_process import without_spark
        from featboost_spark.engine.session import spark_context

        progress = TerminalProgress()
        if not fits and _is_small(request, others):
            stack.enter_context(without_spark())
        else:
            with progress.stage("start Spark"):
                # The libraries load while the JVM starts. This one must not be half loaded when
                # Python forks for that, because it registers a lock to hold during forks.
                importlib.import_module("concurrent.futures.thread")
                loading = threading.Thread(target=_load, args=[name])
                loading.start()
                stack.enter_context(spark_context(request.master, request.conf, paths))
                loading.join()
        yield importlib.import_module(name), progress
        progress.finish()


def _load(module: str) -> None:
    gc.disable()  # Imports make little garbage, and looking for it takes a fifth of their time.
    try:
        importlib.import_module(module)
        importlib.import_module("featboost_spark.core.compiled").warm_up()
    finally:
        gc.enable()


def _is_small(request: Request, runs: tuple[str, ...]) -> bool:
    from featboost_spark.cli.small_jobs import is_small_job

    named = request.master or request.conf
    return not named and is_small_job(request.input, request.out, [run for run in runs if run])


@contextmanager
def _quiet_interruption() -> Iterator[None]:
    if "FEATBOOST_DEBUG" not in os.environ:
        # py4j logs the trace of every broken call, to its own logger or the root one.
        logging.getLogger("py4j").setLevel(logging.CRITICAL)
        logging.root.addFilter(lambda record: "py4j" not in record.pathname)
    try:
        yield
    except KeyboardInterrupt:
        print("featboost: interrupted", file=sys.stderr)
        sys.exit(130)


def perform(
    module: str, function: str, request: Request, *before: str, fits: bool = True, **options: Any
) -> None:
    """Call a workflow with (*before, request, progress, **options), and print its summary."""
    from featboost_spark.cli.terminal import summary

    with started(module, request, *before, fits=fits) as (workflow, progress):
        metrics = getattr(workflow, function)(*before, request, progress, **options)
    print(summary(metrics, request.out))


def show(text: str) -> None:
    """Print text that may hold users' own."""
    from featboost_spark.cli.terminal import printable

    print(printable(text))
