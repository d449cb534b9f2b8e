"""Renders the page. Everything that the templates print is escaped."""

from collections import defaultdict
from functools import cache
from typing import Any

from featboost_spark.io.location import Location
from featboost_spark.report import charts, wording
from featboost_spark.report.answer import Answer, answer, has_several_labels
from featboost_spark.report.evidence import (
    CANDIDATE_EXCERPT,
    EXCERPT,
    MOST_CLASSES,
    Evidence,
)

REPORT = "report.html"

_WORST_CONFUSIONS = 10
_MOST_IN_A_MATRIX = 8
_LEAST_JUDGED = 5  # Rows. A smaller class's F1 says little, and such classes would fill the list.


def render(metrics: dict[str, Any], evidence: Evidence) -> str:
    """A run's page, from the content of its metrics.json."""
    run = {"findings": metrics["findings"], "recipe": metrics["recipe"]}
    return render_template("page.html", metrics, evidence, answer(metrics), "test document", **run)


def render_template(
    template: str,
    metrics: dict[str, Any],
    evidence: Evidence,
    opening: Answer,
    scored: str,
    **values: Any,
) -> str:
    """One of the pages in templates/. `scored` is its noun for a row that was scored."""
    values |= {"metrics": metrics, "documents": metrics["documents"], "evidence": evidence}
    values |= {"answer": opening, "scored": scored, "several": has_several_labels(metrics)}
    values |= _class_figures(metrics)
    return _environment().get_template(template).render(values)


def prepare_templates() -> None:
    """Compile the templates ahead of their use."""
    for name in _environment().list_templates(["html"]):
        _environment().get_template(name)


def write_page(html: str, folder: Location) -> None:
    """Write the folder's report.html."""
    (folder / REPORT).write_bytes(html.encode(errors="replace"))


def _class_figures(metrics: dict[str, Any]) -> dict[str, Any]:
    """The classes that occur or are predicted, lowest F1 first, and their mistakes."""
    cells = {(c["label"], c["prediction"]): c["rows"] for c in metrics.get("confusion", ())}
    mistakes = sorted((pair for pair in cells if pair[0] != pair[1]), key=lambda p: -cells[p])
    taken_for = defaultdict(list)
    for label, prediction in mistakes:
        taken_for[label].append(prediction)
    figures = metrics.get("per_class", {})
    seen = {label for pair in cells for label in pair} | {
        n for n in figures if figures[n]["support"]
    }

    def worst_first(label: str) -> tuple[bool, float, int]:
        support = figures[label]["support"]
        return support < _LEAST_JUDGED, figures[label]["f1"], -support

    labels = sorted(filter(seen.__contains__, figures), key=worst_first)
    return {
        "scored_classes": len(labels),
        "class_rows": [
            {"label": label, "taken_for": taken_for[label][:1], **figures[label]}
            for label in labels[:MOST_CLASSES]
        ],
        "least_judged": _LEAST_JUDGED,
        "cells": cells,
        "confusions": mistakes[:_WORST_CONFUSIONS],
        "has_matrix": bool(cells) and 2 < len(labels) <= _MOST_IN_A_MATRIX,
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
        p_value=wording.p_value,
        number="{:,}".format,
        percent="{:.1%}".format,
        fixed=lambda value, digits: f"{value:,.{digits}f}",
    )
    environment.globals.update(
        EXCERPT=EXCERPT,
        CANDIDATE_EXCERPT=CANDIDATE_EXCERPT,
        markers=wording.markers,
        linear_axis=charts.linear_axis,
        line_chart=charts.line_chart,
        map_dots=charts.map_dots,
    )
    return environment
