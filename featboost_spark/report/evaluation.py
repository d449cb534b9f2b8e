"""The page of `featboost evaluate`."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from featboost_spark.core.block import TEXT, Block
from featboost_spark.core.model import FAMILIARITY, Model
from featboost_spark.core.predictions import LEAST_FAMILIARITY
from featboost_spark.engine.blocks import Blocks
from featboost_spark.io.location import Location
from featboost_spark.report.answer import Answer, main_score, verdict
from featboost_spark.report.evidence import Evidence, Example
from featboost_spark.report.gathering import example_of, single_rows
from featboost_spark.report.page import render_template, write_page
from featboost_spark.report.rows import (
    ERRORS,
    SHOWN,
    UNFAMILIAR,
    excerpt_of,
    merged_rows,
    offered_errors,
    offered_rows,
)
from featboost_spark.report.wording import counted

_SCORED = "new document"


def write_evaluation(
    metrics: dict[str, Any],
    names: pa.ChunkedArray,
    steps: Model,
    predicted: Blocks,
    folder: Location,
) -> None:
    """Write report.html. `names` are the features', and `predicted` still has its TEXT."""

    target = steps.target

    def pick(block: Block) -> dict[str, Block]:
        rows = offered_errors(block, target, (*SHOWN, TEXT))
        if FAMILIARITY in block.columns:
            ranks = block[FAMILIARITY]
            rows |= offered_rows(
                block, UNFAMILIAR, ranks, ranks < LEAST_FAMILIARITY, (*SHOWN, TEXT)
            )
        return rows

    picked = predicted.reduce(pick, merged_rows)

    def quoted(purpose: str) -> list[Example]:
        rows = single_rows(picked.get(purpose))
        return [example_of(row, excerpt_of(row[TEXT], 0), steps, names) for row in rows]

    evidence = Evidence(errors=quoted(ERRORS), unfamiliar=quoted(UNFAMILIAR))
    write_page(render_evaluation(metrics, evidence), folder)


def render_evaluation(metrics: dict[str, Any], evidence: Evidence) -> str:
    """The page, from the content of an evaluation's metrics.json."""
    signs = list(drift_signs(metrics))
    rows = counted(metrics["scored_rows"], _SCORED)
    detail = f"There are signs of drift. {signs[0]}" if signs else "No sign of drift."
    if metrics["against"]:
        detail = f"{verdict(metrics['against']['paired'], 'the other run', rows)} {detail}"
    opening = Answer(f"{main_score(metrics)} on {rows}", detail)
    return render_template("evaluation.html", metrics, evidence, opening, _SCORED, signs=signs)


def drift_signs(metrics: dict[str, Any]) -> Iterator[str]:
    """A sentence for each sign of drift in an evaluation's metrics. None quotes users' text."""
    drift = metrics["drift"]
    if shift := drift["accuracy"]:
        change = f"from {shift['before']:.1%} on the run's test rows to {shift['now']:.1%}."
        if shift["now"] < shift["before"]:
            yield f"Accuracy fell {change}"
        else:
            yield f"Accuracy rose {change} Check that the run did not learn from these documents."
    for level in drift["missed_precisions"][:1]:
        yield (
            f"Asking for a precision of {level['min_precision']:.0%} "
            f"now gives {level['precision']:.1%}."
        )
    if unseen := metrics["unseen_test_labels"]:
        share = sum(unseen.values()) / sum(row["support"] for row in metrics["per_class"].values())
        classes = counted(len(unseen), "new class", "new classes")
        yield f"{share:.1%} of the labels are of {classes}."
    if shift := drift["unfamiliar"]:
        yield (
            f"{shift['now']:.1%} of the texts are unlike the training texts, "
            f"where {shift['before']:.1%} would be usual."
        )
    if drift["classes"]:
        yield "The mix of classes has changed."
    if drift["terms"]:
        yield "Some terms have become much commoner or rarer."
