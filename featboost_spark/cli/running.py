"""From a command's arguments to its workflow. Heavy imports wait until Spark is starting."""

from __future__ import annotations

import importlib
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
        **{part: given.get(part) for part in ("label", "id", "split", "group")},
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
def started(module: str, request: Request) -> Iterator[tuple[Any, Progress]]:
    """A running Spark, with the named module of `workflows` and the terminal's progress."""
    from featboost_spark.cli.terminal import TerminalProgress
    from featboost_spark.engine.session import spark_context

    name = f"featboost_spark.workflows.{module}"
    progress = TerminalProgress()
    with ExitStack() as stack:
        with progress.stage("start Spark"):
            # The libraries load while the JVM starts.
            loading = threading.Thread(target=importlib.import_module, args=[name])
            loading.start()
            stack.enter_context(spark_context(request.master, request.conf))
            loading.join()
        yield importlib.import_module(name), progress
        progress.finish()


def perform(module: str, function: str, request: Request, *before: str, **options: Any) -> None:
    """Call a workflow with (*before, request, progress, **options), and print its summary."""
    from featboost_spark.cli.terminal import summary

    with started(module, request) as (workflow, progress):
        metrics = getattr(workflow, function)(*before, request, progress, **options)
    print(summary(metrics, request.out))


def show(text: str) -> None:
    """Print text that may hold users' own."""
    from featboost_spark.cli.terminal import printable

    print(printable(text))
