"""DataFrames to blocks and back, for the pyspark.ml interface."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql.types import DataType, NumericType, StructField, StructType

from featboost_spark.core.block import (
    HASH,
    LABEL,
    ROLES,
    TEST,
    UNIT,
    Block,
    Column,
)
from featboost_spark.core.hashing import hash_rows
from featboost_spark.core.step import Link
from featboost_spark.core.target import MAX_CLASSES, Target
from featboost_spark.core.vectors import VECTOR, from_vectors, to_vectors
from featboost_spark.engine import connect, private
from featboost_spark.engine.arranging import Size, arrange
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.cluster import Cluster, Shared
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.transport import frame_tables, quoted, tables_frame
from featboost_spark.engine.versions import require_supported
from featboost_spark.errors import FeatBoostError

_PASSED = "_passed"


def to_blocks(
    cluster: Cluster, frame: DataFrame, names: Sequence[str], label: str | None, seed: int
) -> Blocks:
    """Logical blocks, by the hash of the first column. A null label makes a row unlabelled."""
    names = list(dict.fromkeys(names))
    require_columns(frame, names)
    if label and not isinstance(frame.schema[label].dataType, NumericType):
        raise FeatBoostError(f"Column {label!r} must hold class indices. Apply a StringIndexer.")

    def pieces_of(table: pa.Table) -> Iterator[Block]:
        columns = _columns(table, names)
        hashes = hash_rows(columns[names[0]], seed)
        labels = _class_indices(columns[label]) if label else np.full(len(hashes), -1, np.int32)
        added = {HASH: hashes, UNIT: hashes, LABEL: labels, label or LABEL: labels}
        for role, piece in Block(0, "", columns | added).split((labels < 0).astype(np.int8)):
            yield Block(0, ROLES[role], piece.columns)

    def survey(piece: Block) -> tuple[Size, int]:
        return Size(len(piece), _content_bytes(piece[names[0]])), int(piece[LABEL].max())

    selected = frame.select(*map(quoted, names))
    pieces = _filled_tables(cluster, selected).flat_map(pieces_of).cache()
    size, last_class = pieces.rdd.map(survey).fold(
        (Size(), -1), lambda a, b: (a[0] + b[0], max(a[1], b[1]))
    )
    blocks = arrange(pieces, size, Size(), Target.numbered(last_class + 1))
    pieces.release()
    if blocks is None:
        raise FeatBoostError("The DataFrame has no rows.")
    return blocks


def transform_rows(frame: DataFrame, link: Link, added: dict[str, DataType | None]) -> DataFrame:
    """The frame with a link's outputs, in one pass and in the same order."""
    schema = _output_schema(frame, link.inputs, added)
    shared: Shared[Link] | connect.Embedded[Link]
    if connect.is_connect(frame):
        shared = connect.Embedded(link)
    else:
        cluster = cluster_of(frame)
        shared = cluster.share(link)
        cluster.leave_to_spark()

    def extend(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for table in (pa.table(batch) for batch in batches if batch.num_rows):
            results = shared.value.apply(_columns(table, shared.value.inputs))
            yield from _extended(table, results).to_batches()

    return frame.mapInArrow(extend, schema)


def transform_blocks(
    frame: DataFrame,
    inputs: Sequence[str],
    apply: Callable[[Blocks], Blocks],
    added: dict[str, DataType | None],
    seed: int,
) -> DataFrame:
    """The frame with the outputs of a stage that joins its rows with others."""
    if connect.is_connect(frame):
        connect.refuse("A model with a candidate pool")
    if frame.isStreaming:
        raise FeatBoostError(
            "A model with a candidate pool cannot transform a stream. Call it in foreachBatch."
        )
    schema = _output_schema(frame, inputs, added)

    def to_block(table: pa.Table) -> Block:
        columns = _columns(table, inputs)
        return Block(0, TEST, columns | {HASH: hash_rows(columns[inputs[0]], seed), _PASSED: table})

    def to_table(block: Block) -> pa.Table:
        return _extended(block[_PASSED], {name: block[name] for name in added})

    cluster = cluster_of(frame)
    tables = _filled_tables(cluster, frame)
    blocks = Blocks.in_order(tables.map(to_block), [*inputs, HASH, _PASSED], Target()).cache()
    result = to_frame(apply(blocks).dataset.map(to_table), schema)
    cluster.leave_to_spark()
    return result


def to_frame(tables: Dataset[pa.Table], schema: StructType) -> DataFrame:
    """The tables' rows as a DataFrame of this schema."""
    return tables_frame(tables.rdd, schema)


def _filled_tables(cluster: Cluster, frame: DataFrame) -> Dataset[pa.Table]:
    return Dataset(cluster, frame_tables(frame).filter(lambda table: table.num_rows > 0))


def cluster_of(frame: DataFrame) -> Cluster:
    """A new `Cluster` on a classic DataFrame's Spark, unless that Spark cannot run FeatBoost."""
    context = frame.sparkSession.sparkContext
    require_supported(private.jvm(context))
    private.remember_classes(context)
    return Cluster(context)


def require_columns(frame: DataFrame, names: Iterable[str]) -> None:
    """Raise an error that lists the frame's columns, if one of `names` is not among them."""
    for name in names:
        if name not in frame.columns:
            raise FeatBoostError(
                f"No column {name!r}. The columns are: {', '.join(frame.columns)}."
            )


def _output_schema(
    frame: DataFrame, inputs: Iterable[str], added: dict[str, DataType | None]
) -> StructType:
    require_columns(frame, inputs)
    for name in added:
        if name in frame.columns:
            raise FeatBoostError(f"The output column {name!r} already exists. Name another.")
    fields = [StructField(name, kind or VectorUDT()) for name, kind in added.items()]
    return StructType([*frame.schema.fields, *fields])


def _columns(table: pa.Table, names: Iterable[str]) -> dict[str, Column]:
    return {name: _from_arrow(table[name].combine_chunks()) for name in names}


def _from_arrow(array: pa.Array) -> Column:
    if pa.types.is_struct(array.type) and array.type.names == VECTOR.names:
        return from_vectors(array)
    if pa.types.is_large_string(array.type):
        return array.cast(pa.string())
    return array


def _extended(table: pa.Table, results: dict[str, Column]) -> pa.Table:
    for name, column in results.items():
        if not isinstance(column, pa.Array):
            column = to_vectors(column) if column.ndim == 2 else pa.array(column, pa.float64())
        elif pa.types.is_list(column.type) and pa.types.is_dictionary(column.type.value_type):
            column = column.cast(pa.list_(pa.string()))
        table = table.append_column(name, column)
    return table


def _class_indices(labels: pa.Array) -> np.ndarray:
    values = labels.cast(pa.float64()).to_numpy(zero_copy_only=False)
    known = values[~np.isnan(values)]
    if ((known < 0) | (known >= MAX_CLASSES) | (known != np.floor(known))).any():
        raise FeatBoostError(f"Labels must be whole numbers from 0 to {MAX_CLASSES - 1}, or null.")
    return np.nan_to_num(values, nan=-1).astype(np.int32)


def _content_bytes(column: Column) -> int:
    """A size that does not depend on how the rows were batched or encoded."""
    if isinstance(column, pa.Array):
        return 8 * len(column.flatten()) if pa.types.is_list(column.type) else 1024 * len(column)
    return 8 * int(np.count_nonzero(column) if isinstance(column, np.ndarray) else column.nnz)
