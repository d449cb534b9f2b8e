"""Writing a feature set from blocks."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from featboost_spark.kernels.block import Block
from featboost_spark.kernels.vectors import as_sparse
from featboost_spark.output import feature_set
from featboost_spark.output.feature_set import LONG_FORM, PREDICTIONS, SKIPPED_SCHEMA
from featboost_spark.output.tables import write_tables
from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.documents import Documents
from featboost_spark.storage import Location
from featboost_spark.text.pipeline import CANDIDATES, FEATURES, PREDICTION, TextPipeline

METRICS = "metrics.json"


def write_feature_tables(
    data: Blocks, steps: TextPipeline, kept: Sequence[pa.Field], long_form: bool, folder: Location
) -> None:
    present = {PREDICTIONS: PREDICTION in data.columns, CANDIDATES: CANDIDATES in data.columns}
    tables = [
        FEATURES,
        *(name for name, wanted in (present | {LONG_FORM: long_form}).items() if wanted),
    ]
    names, classes = steps.describe()["name"], steps.classes
    shared = data.context.broadcast(names.combine_chunks() if long_form else None)

    def parts(block: Block) -> Iterator[tuple[str, str, pa.Table]]:
        for name, table in feature_set.block_tables(block, tables, classes, shared.value):
            yield name, part_name(block), table

    write_tables(data.rdd.flatMap(parts), feature_set.table_schemas(tables, names, kept), folder)


def part_name(block: Block) -> str:
    return f"{block.number:012}"


def feature_table(steps: TextPipeline, pool: Blocks | None = None) -> pa.Table:
    """Each feature's index, name, kind and statistics; its values' too, given the pool."""
    described = steps.describe()
    width = len(described)
    columns = {"index": np.arange(width, dtype=np.int32)}
    columns |= {name: described[name] for name in ("name", "kind", *described.column_names)}
    marked = described["from_labels"] if "from_labels" in columns else pa.nulls(width, pa.bool_())
    columns["from_labels"] = marked.fill_null(False)
    if pool is not None:
        present, sums, squares = pool.reduce(_moments) / pool.count()
        deviations = np.sqrt(np.maximum(squares - sums**2, 0))
        columns |= {"density": present, "mean": sums, "deviation": deviations}
    return pa.table(columns)


def _moments(block: Block) -> np.ndarray:
    rows = as_sparse(block[FEATURES])
    values = rows.data.astype(np.float64)
    return np.array(
        [np.bincount(rows.indices, w, rows.shape[1]) for w in (None, values, values**2)]
    )


def write_skipped(documents: Documents, folder: Location, name: str) -> None:
    """List the unreadable rows, if there are any."""
    if documents.survey.skipped:
        parts = documents.skipped.mapPartitionsWithIndex(
            lambda partition, tables: (
                (name, f"{partition:06}-{place:06}", table) for place, table in enumerate(tables)
            )
        )
        write_tables(parts, {name: SKIPPED_SCHEMA}, folder)


def write_metrics(metrics: dict[str, Any], folder: Location) -> None:
    text = json.dumps(metrics, indent=1, ensure_ascii=False, default=lambda value: value.tolist())
    (folder / METRICS).write_bytes(text.encode())
