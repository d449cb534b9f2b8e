"""The tables of a feature set: their schemas, their rows for one block, and reading them back."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from featboost_spark.core.block import ID, KEPT, LABEL, LABEL_TEXT, TRAIN, UNLABELLED, Block
from featboost_spark.core.model import CANDIDATES, FEATURES
from featboost_spark.core.predictions import PredictionColumns
from featboost_spark.core.target import Target
from featboost_spark.core.vectors import as_sparse, from_vectors, to_vectors
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.columns import KEPT_PREFIX
from featboost_spark.io.local_disk import local_location
from featboost_spark.io.results.directory import require_committed
from featboost_spark.io.results.schemas import vector_field
from featboost_spark.io.values import common_type

PREDICTIONS, LONG_FORM, SKIPPED = "predictions", "features_long", "skipped"
FEATURE_NAMES = "feature_names.parquet"
SKIPPED_SCHEMA = pa.schema([(name, pa.string()) for name in (ID, "source", "reason")])

RUN_COLUMNS = (
    ID,
    "prediction",
    "score",
    "probability",
    "familiarity",
    "split",
    "label",
    "label_index",
    "label_vector",
    FEATURES,
)


def check_kept_names(names: Sequence[str], taken: Sequence[str]) -> None:
    """Refuse a --keep column whose name the output already has."""
    for name in names:
        if name.lower() in taken:
            raise FeatBoostError(
                f"--keep {name} collides with the output's own {name.lower()!r} column. "
                "Leave it out, or rename that column in the input."
            )


def kept_fields(*schemas: pa.Schema) -> list[pa.Field]:
    """The --keep columns of one or more corpora. Types that do not agree become strings."""
    return [
        pa.field(name.removeprefix(KEPT_PREFIX), common_type(s.field(name).type for s in schemas))
        for name in schemas[0].names
        if name.startswith(KEPT_PREFIX)
    ]


def table_schemas(
    tables: Sequence[str],
    names: pa.ChunkedArray,
    predicted: PredictionColumns,
    kept: Sequence[pa.Field],
) -> dict[str, pa.Schema]:
    """The schema of each of the named tables, for features with these `names`."""
    vectors = vector_field(FEATURES, len(names), names.to_pylist())
    ranked = [("candidate_id", pa.string()), ("weight", pa.float64()), ("rank", pa.int32())]
    valued = [("feature", pa.string()), ("value", pa.float64()), ("index", pa.int32())]
    target = predicted.target
    identity = [(ID, pa.string()), ("split", pa.string()), ("label", target.arrow_type)]
    coded = pa.field("label_index", pa.float64())
    if target.several:
        coded = vector_field("label_vector", len(target), target.classes)
    schemas = {
        FEATURES: pa.schema([*identity, coded, vectors, *kept]),
        PREDICTIONS: pa.schema([*identity, *predicted.fields, *kept]),
        CANDIDATES: pa.schema([identity[0], *ranked]),
        LONG_FORM: pa.schema([identity[0], *valued]),
    }
    return {name: schemas[name] for name in tables}


def block_tables(
    block: Block, tables: Sequence[str], predicted: PredictionColumns, names: pa.Array | None
) -> Iterator[tuple[str, pa.Table]]:
    """The block's rows of each of the named tables. The long form needs the features' `names`."""
    label = {"label": predicted.target.written(block[LABEL_TEXT])}
    if FEATURES in tables:
        yield (
            FEATURES,
            row_table(
                block,
                **label,
                **_coded_label(block, predicted.target),
                features=to_vectors(block[FEATURES]),
            ),
        )
    if PREDICTIONS in tables and block.role != TRAIN:
        yield PREDICTIONS, row_table(block, **label, **predicted.values(block.columns))
    if CANDIDATES in tables:
        lists = block[CANDIDATES]
        rows, (ids, weights) = pc.list_parent_indices(lists).to_numpy(), lists.flatten().flatten()
        ranks = np.arange(len(rows)) - np.searchsorted(rows, rows) + 1
        columns = {"candidate_id": ids, "weight": weights, "rank": ranks}
        yield CANDIDATES, pa.table({ID: block[ID].take(rows), **columns})
    if names is not None:
        cells = as_sparse(block[FEATURES]).sorted_indices().tocoo()
        columns = {"feature": names.take(cells.col), "value": cells.data, "index": cells.col}
        yield LONG_FORM, pa.table({ID: block[ID].take(cells.row), **columns})


def _coded_label(block: Block, target: Target) -> dict[str, pa.Array]:
    unknown = np.array(block[LABEL_TEXT].is_null()) | (block.role == UNLABELLED)
    if target.several:
        vectors = to_vectors(block[LABEL])
        return {
            "label_vector": pa.StructArray.from_arrays(
                vectors.flatten(), fields=list(vectors.type), mask=pa.array(unknown)
            )
        }
    # A label that training never saw gets the index after the last class.
    indices = np.where(block[LABEL] < 0, len(target), block[LABEL]).astype(np.float64)
    return {"label_index": pa.array(indices, mask=unknown)}


def row_table(block: Block, **columns: pa.Array) -> pa.Table:
    """The block's ids, splits, labels and kept columns, with these."""
    splits = pc.if_else(block[LABEL_TEXT].is_null(), UNLABELLED, block.role)
    columns = {ID: block[ID], "split": splits, "label": block[LABEL_TEXT]} | columns
    if KEPT in block.columns:
        columns |= dict(zip(block[KEPT].column_names, block[KEPT].columns, strict=True))
    return pa.table(columns)


@dataclass(frozen=True)
class FeatureSet:
    """Row i of `matrix` belongs to row i of `rows`, and column j is `names[j]`."""

    matrix: sparse.csr_matrix
    rows: pa.Table
    names: list[str]

    @property
    def labels(self) -> np.ndarray:
        """Each row's label or array of labels, or None."""
        return self.rows["label"].to_numpy()


def read_features(directory: str | os.PathLike[str], split: str | None = None) -> FeatureSet:
    """A local run's features, or only its "train", "test" or "unlabelled" rows, without Spark."""
    if split not in (None, "train", "test", "unlabelled"):
        raise FeatBoostError(f"split must be 'train', 'test' or 'unlabelled', not {split!r}.")
    folder = local_location(directory)
    require_committed(folder)
    names = pq.read_table((folder / FEATURE_NAMES).path)["name"].to_pylist()
    table = pq.read_table((folder / FEATURES).path, filters=split and [("split", "=", split)])
    parts = [as_sparse(from_vectors(chunk)) for chunk in table[FEATURES].chunks if len(chunk)]
    matrix = sparse.vstack([sparse.csr_matrix((0, len(names))), *parts], format="csr")
    return FeatureSet(matrix, table.drop_columns(FEATURES), names)
