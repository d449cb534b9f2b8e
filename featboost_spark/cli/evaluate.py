"""`featboost evaluate`."""

from collections.abc import Iterator
from typing import Annotated, Any

from featboost_spark.cli.labels import Unlabelled, with_labels
from featboost_spark.cli.options import (
    Conf,
    Encoding,
    Id,
    Input,
    Label,
    Master,
    Out,
    Overwrite,
    Run,
    Set,
    Text,
    option,
)
from featboost_spark.cli.running import request_from, show, started
from featboost_spark.cli.summaries import summary_with

Against = Annotated[str | None, option("--against", "DIR", "Another run, to compare with.")]


def evaluate(
    directory: Run, source: Input, out: Out, against: Against = None, text: Text = None,
    label: Label = None, id: Id = None, assignments: Set = None, encoding: Encoding = None,
    master: Master = None, conf: Conf = None, overwrite: Overwrite = False,
    unlabelled: Unlabelled = None,
) -> None:  # fmt: skip
    """Score a run on new labelled documents, and look for drift. Columns default to the run's.

    \b
    Examples:
      featboost evaluate run march.csv --out march
      featboost evaluate new-run march.csv --against run --out comparison
    """
    request = with_labels(request_from(locals()), unlabelled, None)
    with started("evaluate", request, directory, against or "", fits=False) as (workflow, progress):
        metrics = workflow.evaluate(directory, request, progress, against)
    show(summary_with(_lines(metrics), metrics["documents"], out))


def _lines(metrics: dict[str, Any]) -> Iterator[tuple[str, str]]:
    from featboost_spark.report.answer import main_score, verdict
    from featboost_spark.report.evaluation import drift_signs

    def figures(scores: dict[str, Any]) -> str:
        return f"{main_score(metrics | scores)}, {scores['macro_f1']:.1%} macro-F1"

    yield "Result", figures(metrics)
    if other := metrics["against"]:
        yield "", verdict(other["paired"], "the other run", f"{metrics['scored_rows']:,} labels")
        yield "Other run", figures(other)
    for sign in list(drift_signs(metrics)) or ["No sign of it."]:
        yield "Drift", sign
