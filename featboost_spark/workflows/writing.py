"""Writing a feature set from blocks."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from featboost_spark.core.block import Block
from featboost_spark.core.model import CANDIDATES, FEATURES, PREDICTION, Model
from featboost_spark.core.predictions import PredictionColumns
from featboost_spark.core.vectors import as_sparse
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.parquet import write_tables
from featboost_spark.io.location import Location
from featboost_spark.io.results import feature_set
from featboost_spark.io.results.feature_set import LONG_FORM, PREDICTIONS, SKIPPED_SCHEMA
from featboost_spark.workflows.documents import Documents

METRICS = "metrics.json"


def write_feature_tables(
    data: Blocks, steps: Model, kept: Sequence[pa.Field], long_form: bool, folder: Location
) -> None:
    """Write `features/` and, where the blocks have their columns, predictions and candidates."""
    present = {PREDICTIONS: PREDICTION in data.columns, CANDIDATES: CANDIDATES in data.columns}
    tables = [
        FEATURES,
        *(name for name, wanted in (present | {LONG_FORM: long_form}).items() if wanted),
    ]
    names, predicted = steps.describe()["name"], PredictionColumns.of(steps)
    shared = data.cluster.share(names.combine_chunks() if long_form else None)

    def parts(block: Block) -> Iterator[tuple[str, str, pa.Table]]:
        for name, table in feature_set.block_tables(block, tables, predicted, shared.value):
            yield name, part_name(block), table

    write_tables(
        data.dataset.flat_map(parts),
        feature_set.table_schemas(tables, names, predicted, kept),
        folder,
    )


def part_name(block: Block) -> str:
    """The name of the block's Parquet part, which sorts as the blocks do."""
    return f"{block.number:012}"


def feature_table(steps: Model, rows: Blocks | None = None) -> pa.Table:
    """Each feature's index, name, kind and statistics; its values' too, given the rows."""
    described = steps.describe()
    width = len(described)
    columns = {"index": np.arange(width, dtype=np.int32)}
    columns |= {name: described[name] for name in ("name", "kind", *described.column_names)}
    marked = described["from_labels"] if "from_labels" in columns else pa.nulls(width, pa.bool_())
    columns["from_labels"] = marked.fill_null(False)
    if rows is not None:
        present, sums, squares = rows.reduce(_moments) / rows.count()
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
        parts = documents.skipped.map_partitions(
            lambda partition, tables: (
                (name, f"{partition:06}-{place:06}", table) for place, table in enumerate(tables)
            )
        )
        write_tables(parts, {name: SKIPPED_SCHEMA}, folder)


def write_metrics(metrics: dict[str, Any], folder: Location) -> None:
    """Write metrics.json."""
    text = json.dumps(metrics, indent=1, ensure_ascii=False, default=lambda value: value.tolist())
    (folder / METRICS).write_bytes(text.encode())
