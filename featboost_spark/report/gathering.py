"""Gathers what the report shows, and writes it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from featboost_spark.core.block import ID, KEY, LABEL, LABEL_TEXT, Block
from featboost_spark.core.model import (
    CANDIDATES,
    FEATURES,
    PREDICTION,
    PROBABILITIES,
    SCORES,
    Model,
)
from featboost_spark.core.target import Labels
from featboost_spark.core.vectors import dense_row
from featboost_spark.engine.blocks import Blocks
from featboost_spark.io.location import Location
from featboost_spark.report.evidence import MOST_CLASSES, Candidate, Evidence, Example, Group
from featboost_spark.report.feature_map import COLOURED_CLASSES, feature_map
from featboost_spark.report.features import class_terms, largest, most_readable, weightiest
from featboost_spark.report.groups import Grouping, find_groups
from featboost_spark.report.page import render, write_page
from featboost_spark.report.rows import (
    ERRORS,
    EXAMPLES,
    MAPPED,
    Fetched,
    fetch_texts,
    maps_test_rows_only,
    pick_rows,
)
from featboost_spark.report.wording import NO_LABELS, label_list

_EXAMPLES, _CANDIDATES, _COMMONEST = 4, 3, 40


def write_report(
    metrics: dict[str, Any],
    features: pa.Table,
    steps: Model,
    documents: Blocks,
    predicted: Blocks,
    folder: Location,
) -> None:
    """Write a run's report.html. The arguments are metrics.json's content, `gather_evidence`'s
    arguments and the folder."""
    write_page(render(metrics, gather_evidence(features, steps, documents, predicted)), folder)


def gather_evidence(
    features: pa.Table, steps: Model, documents: Blocks, predicted: Blocks
) -> Evidence:
    """What a run's page shows, in two passes.

    `features` is the table of feature_names.parquet. `documents` has the rows' text, and
    `predicted` the same rows' features and predictions.
    """
    names, listed = features["name"], largest(predicted.counts.class_counts, MOST_CLASSES)
    picked = pick_rows(predicted, listed)
    examples = _varied(single_rows(picked.rows[EXAMPLES]))
    errors, mapped = single_rows(picked.rows.get(ERRORS)), picked.rows.get(MAPPED)
    grouping = find_groups(mapped[FEATURES]) if mapped and not steps.target else None
    typical = single_rows(mapped.take(grouping.typical)) if mapped and grouping else []
    fetched = fetch_texts(
        documents,
        steps,
        [int(row[KEY][0]) for row in examples + errors + typical],
        sorted({candidate["id"] for row in examples for candidate in _candidates(row)}),
    )

    def quoted(row: Block) -> Example:
        key = int(row[KEY][0])
        return example_of(row, fetched.texts[key], steps, names, fetched.own_columns.get(key))

    means = sparse.csr_matrix(picked.sums.multiply(1 / np.maximum(picked.counts, 1)[:, None]))
    map_ = None
    if mapped:
        largest_classes = listed[:COLOURED_CLASSES]
        coloured = (
            _one_class(mapped[LABEL], largest_classes),
            means[:COLOURED_CLASSES],
            largest_classes,
        )
        if grouping:
            coloured = grouping.numbers, grouping.means, np.arange(len(typical))
        map_ = feature_map(mapped[FEATURES], *coloured, features, maps_test_rows_only(predicted))
    kinds, counts = pc.value_counts(features["kind"]).flatten()
    evidence = Evidence(
        kinds=dict(zip(kinds.to_pylist(), counts.to_pylist(), strict=True)),
        map=map_,
        examples=[replace(quoted(row), candidates=_named(row, fetched)) for row in examples],
        errors=[quoted(row) for row in errors],
    )
    if steps.target:
        labels = [steps.target.classes[at] for at in listed]
        return replace(evidence, class_terms=class_terms(means, labels, features, steps))
    commonest = largest(features["density"].to_numpy() * most_readable(features), _COMMONEST)
    groups = _groups(grouping, typical, fetched, features, steps) if grouping else []
    return replace(evidence, commonest=names.take(commonest).to_pylist(), groups=groups)


def _one_class(labels: Labels, classes: np.ndarray) -> np.ndarray:
    """Each row's class for the map. Of several, it is the last in `classes`, or else -1."""
    if isinstance(labels, np.ndarray):
        return labels
    places = (labels[:, classes].toarray() * np.arange(1, len(classes) + 1)).max(axis=1, initial=0)
    return np.append(-1, classes)[places.astype(int)]


def _groups(
    grouping: Grouping, typical: list[Block], fetched: Fetched, features: pa.Table, steps: Model
) -> list[Group]:
    described = class_terms(grouping.means, [""] * len(typical), features, steps)
    return [
        Group(
            float(np.mean(grouping.numbers == number)),
            found.terms + found.phrases,
            row[ID][0].as_py(),
            fetched.texts[int(row[KEY][0])],
        )
        for number, (found, row) in enumerate(zip(described, typical, strict=True))
    ]


def single_rows(rows: Block | None) -> list[Block]:
    """A block of one row for each row."""
    return [rows.take(np.array([at])) for at in range(len(rows))] if rows else []


def _varied(rows: list[Block]) -> list[Block]:
    """Rows of different classes first, whether they were predicted rightly or not."""
    labels = [row[LABEL_TEXT][0].as_py() for row in rows]
    order = sorted(range(len(rows)), key=lambda at: labels[:at].count(labels[at]))
    return [rows[at] for at in order[:_EXAMPLES]]


def _candidates(row: Block) -> list[dict[str, Any]]:
    return row[CANDIDATES][0].as_py()[:_CANDIDATES] if CANDIDATES in row.columns else []


def _named(row: Block, fetched: Fetched) -> list[Candidate]:
    return [
        Candidate(found["id"], found["weight"], *(fetched.pool.get(found["id"]) or (None, None)))
        for found in _candidates(row)
    ]


def example_of(
    row: Block, text: str, steps: Model, names: pa.ChunkedArray, own: np.ndarray | None = None
) -> Example:
    """A block of one row as the page quotes it. `own` is its columns before any filling."""
    target, prediction, contributions, probability = steps.target, None, None, None
    if PREDICTION in row.columns:
        predicted = target.indicators(row[PREDICTION]).indices
        prediction = ", ".join(target.classes[at] for at in predicted) or NO_LABELS
        contributions = steps.classifier.contributions(row[FEATURES], int(row[SCORES].argmax()))
    if PROBABILITIES in row.columns:
        probability = float(target.chance_right(row[PROBABILITIES], row[PREDICTION])[0])
    features, filled_features, filled = weightiest(row[FEATURES], contributions, own, names)
    return Example(
        id=row[ID][0].as_py(),
        split=row.role,
        label=label_list(row[LABEL_TEXT][0].as_py()),
        prediction=prediction,
        text=text,
        present=int(np.count_nonzero(dense_row(row[FEATURES]))),
        features=features,
        filled=filled,
        filled_features=filled_features,
        probability=probability,
    )
