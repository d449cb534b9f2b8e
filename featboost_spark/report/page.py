"""Renders the page. Everything that the templates print is escaped."""

from collections import defaultdict
from functools import cache
from typing import Any

from featboost_spark.report import charts, wording
from featboost_spark.report.answer import answer, difference_interval
from featboost_spark.report.evidence import (
    CANDIDATE_EXCERPT,
    EXCERPT,
    MOST_CLASSES,
    Evidence,
)

REPORT = "report.html"

_WORST_CONFUSIONS = 10
_MOST_IN_A_MATRIX = 8


def render(metrics: dict[str, Any], evidence: Evidence) -> str:
    page = _environment().get_template("page.html")
    return page.render(
        metrics=metrics,
        evidence=evidence,
        documents=metrics["documents"],
        findings=metrics["findings"],
        recipe=metrics["recipe"],
        answer=answer(metrics),
        **_class_figures(metrics),
    )


def _class_figures(metrics: dict[str, Any]) -> dict[str, Any]:
    """The classes that occur or are predicted, most test rows first, and their mistakes."""
    cells = {(c["label"], c["prediction"]): c["rows"] for c in metrics.get("confusion", ())}
    mistakes = sorted((pair for pair in cells if pair[0] != pair[1]), key=lambda p: -cells[p])
    taken_for = defaultdict(list)
    for label, prediction in mistakes:
        taken_for[label].append(prediction)
    seen, figures = {label for pair in cells for label in pair}, metrics.get("per_class", {})
    labels = sorted(filter(seen.__contains__, figures), key=lambda at: -figures[at]["support"])
    return {
        "scored_classes": len(labels),
        "class_rows": [
            {"label": label, "taken_for": taken_for[label][:1], **figures[label]}
            for label in labels[:MOST_CLASSES]
        ],
        "cells": cells,
        "confusions": mistakes[:_WORST_CONFUSIONS],
        "has_matrix": 2 < len(labels) <= _MOST_IN_A_MATRIX,
    }


@cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        optimized=False,  # Each template is rendered once, so compiling is what takes the time.
    )
    environment.filters.update(
        name=wording.name,
        excerpt=wording.excerpt,
        counted=wording.counted,
        signed=wording.signed,
        number="{:,}".format,
        percent="{:.1%}".format,
        fixed=lambda value, digits: f"{value:,.{digits}f}",
    )
    environment.globals.update(
        EXCERPT=EXCERPT,
        CANDIDATE_EXCERPT=CANDIDATE_EXCERPT,
        difference_interval=difference_interval,
        linear_axis=charts.linear_axis,
        line_chart=charts.line_chart,
        map_dots=charts.map_dots,
    )
    return environment
