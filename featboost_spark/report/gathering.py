"""Gathers what the report shows, and writes it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from featboost_spark.core.block import ID, KEY, LABEL, LABEL_TEXT, Block
from featboost_spark.core.model import CANDIDATES, FEATURES, PREDICTION, Model
from featboost_spark.core.vectors import dense_row
from featboost_spark.engine.blocks import Blocks
from featboost_spark.io.location import Location
from featboost_spark.report.evidence import MOST_CLASSES, Candidate, Evidence, Example
from featboost_spark.report.feature_map import COLOURED_CLASSES, feature_map
from featboost_spark.report.features import class_terms, largest, weightiest
from featboost_spark.report.page import REPORT, render
from featboost_spark.report.rows import (
    ERRORS,
    EXAMPLES,
    MAPPED,
    RANK,
    Fetched,
    fetch_texts,
    maps_test_rows_only,
    pick_rows,
)

_EXAMPLES, _CANDIDATES, _COMMONEST = 4, 3, 40


def write_report(
    metrics: dict[str, Any],
    features: pa.Table,
    steps: Model,
    documents: Blocks,
    predicted: Blocks,
    folder: Location,
) -> None:
    evidence = gather_evidence(features, steps, documents, predicted)
    (folder / REPORT).write_bytes(render(metrics, evidence).encode(errors="replace"))


def gather_evidence(
    features: pa.Table, steps: Model, documents: Blocks, predicted: Blocks
) -> Evidence:
    names, listed = features["name"], largest(predicted.counts.class_counts, MOST_CLASSES)
    picked = pick_rows(predicted, listed)
    examples = _varied(_single_rows(picked.rows[EXAMPLES]))
    errors = _single_rows(picked.rows[ERRORS]) if ERRORS in picked.rows else []
    fetched = fetch_texts(
        documents,
        steps,
        [int(row[KEY][0]) for row in examples + errors],
        sorted({candidate["id"] for row in examples for candidate in _candidates(row)}),
    )
    kinds, counts = pc.value_counts(features["kind"]).flatten()
    means = sparse.csr_matrix(picked.sums.multiply(1 / np.maximum(picked.counts, 1)[:, None]))
    mapped, test_only = picked.rows.get(MAPPED), maps_test_rows_only(predicted)
    coloured = means[:COLOURED_CLASSES], listed[:COLOURED_CLASSES]
    evidence = Evidence(
        kinds=dict(zip(kinds.to_pylist(), counts.to_pylist(), strict=True)),
        map=feature_map(mapped[FEATURES], mapped[LABEL], *coloured, names, test_only)
        if mapped
        else None,
        examples=[
            replace(_example(row, fetched, steps, names), candidates=_named(row, fetched))
            for row in examples
        ],
        errors=[
            replace(_example(row, fetched, steps, names), lead=-float(row[RANK][0]))
            for row in errors
        ],
    )
    if not steps.target.classes:
        commonest = largest(features["density"].to_numpy(), _COMMONEST)
        return replace(evidence, commonest=names.take(commonest).to_pylist())
    labels = [steps.target.classes[at] for at in listed]
    return replace(evidence, class_terms=class_terms(means, labels, features, steps))


def _single_rows(rows: Block) -> list[Block]:
    return [rows.take(np.array([at])) for at in range(len(rows))]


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


def _example(row: Block, fetched: Fetched, steps: Model, names: pa.ChunkedArray) -> Example:
    key, prediction, contributions = int(row[KEY][0]), None, None
    if PREDICTION in row.columns:
        prediction = steps.target.classes[row[PREDICTION][0]]
        contributions = steps.classifier.contributions(row[FEATURES], int(row[PREDICTION][0]))
    own = fetched.own_columns.get(key)
    features, filled_features, filled = weightiest(row[FEATURES], contributions, own, names)
    return Example(
        id=row[ID][0].as_py(),
        split=row.role,
        label=row[LABEL_TEXT][0].as_py(),
        prediction=prediction,
        text=fetched.texts[key],
        present=int(np.count_nonzero(dense_row(row[FEATURES]))),
        features=features,
        filled=filled,
        filled_features=filled_features,
    )
