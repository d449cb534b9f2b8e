"""Arrow schemas as Spark sees them, MLlib's vectors and feature names included."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from featboost_spark.core.keep_columns import distinct_names
from featboost_spark.core.vectors import VECTOR
from featboost_spark.errors import FeatBoostError

MAX_NAMED_COLUMNS = 20_000  # The names go into every file's footer.
ML_ATTRIBUTES = "ml_attr"
_STAND_INS = {
    pa.null(): pa.string(),
    pa.large_string(): pa.string(),
    pa.string_view(): pa.string(),
    pa.large_binary(): pa.binary(),
    pa.binary_view(): pa.binary(),
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}
_SPARK_TYPES = {
    pa.bool_(): "boolean",
    pa.int8(): "byte",
    pa.int16(): "short",
    pa.int32(): "integer",
    pa.int64(): "long",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.string(): "string",
    pa.binary(): "binary",
    pa.date32(): "date",
    pa.timestamp("us"): "timestamp_ntz",
    pa.timestamp("us", "UTC"): "timestamp",
    pa.duration("us"): "interval day to second",
}
_VECTOR_UDT = {
    "type": "udt",
    "class": "org.apache.spark.ml.linalg.VectorUDT",
    "pyClass": "pyspark.ml.linalg.VectorUDT",
}


def vector_field(name: str, size: int, names: Sequence[str] | None = None) -> pa.Field:
    """A column that Spark reads as MLlib vectors of `size` features."""
    attributes: dict[str, Any] = {"num_attrs": int(size)}
    if names is not None and len(names) != size:
        raise ValueError(f"{len(names)} names for {size} features")
    if names is not None and 0 < size <= MAX_NAMED_COLUMNS:
        # MLlib looks features up by name, and refuses an empty one.
        numeric = [{"idx": at, "name": name} for at, name in enumerate(distinct_names(names))]
        attributes["attrs"] = {"numeric": numeric}
    return pa.field(name, VECTOR, metadata={ML_ATTRIBUTES: json.dumps(attributes)})


def portable_schema(schema: pa.Schema) -> pa.Schema:
    """The schema without metadata, each type that Spark lacks replaced by one that holds it."""
    return pa.schema([(field.name, portable_type(field.type)) for field in schema])


def portable_table(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The columns of a `portable_schema`, in its order and with its types."""
    columns = []
    for field in schema:
        column = table[field.name]
        # Spark's timestamps end at microseconds; every other cast must be exact.
        columns.append(column.cast(field.type, safe=not pa.types.is_timestamp(field.type)))
    return pa.Table.from_arrays(columns, schema=schema)


def spark_schema(schema: pa.Schema) -> dict[str, Any]:
    """The schema under which Spark reads `portable_table`s of this one, in Spark's JSON form."""
    fields = [pa.field(f.name, portable_type(f.type), metadata=f.metadata) for f in schema]
    return _spark_type(pa.struct(fields))


def _spark_type(kind: pa.DataType) -> Any:
    if pa.types.is_struct(kind):
        return {"type": "struct", "fields": [_spark_field(field) for field in kind]}
    if pa.types.is_map(kind):
        parts = {"keyType": _spark_type(kind.key_type), "valueType": _spark_type(kind.item_type)}
        return {"type": "map", **parts, "valueContainsNull": True}
    if pa.types.is_list(kind):
        nulls = kind.value_field.nullable
        return {"type": "array", "elementType": _spark_type(kind.value_type), "containsNull": nulls}
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})"
    if kind not in _SPARK_TYPES:
        raise FeatBoostError(f"Spark has no type for a column of {kind}. Leave it out of --keep.")
    return _SPARK_TYPES[kind]


def _spark_field(field: pa.Field) -> dict[str, Any]:
    is_vector = field.type == portable_type(VECTOR)
    attributes = (field.metadata or {}).get(ML_ATTRIBUTES.encode())
    return {
        "name": field.name,
        "type": _VECTOR_UDT | {"sqlType": _spark_type(VECTOR)}
        if is_vector
        else _spark_type(field.type),
        "nullable": field.nullable,
        "metadata": {ML_ATTRIBUTES: json.loads(attributes)} if attributes else {},
    }


def portable_type(kind: pa.DataType) -> pa.DataType:
    """A type that Spark has, and that holds the values of `kind`."""
    types = pa.types
    if types.is_dictionary(kind):
        return portable_type(kind.value_type)
    if types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if types.is_time(kind):
        return pa.string()
    if types.is_duration(kind):
        return pa.duration("us")
    if types.is_fixed_size_binary(kind):
        return pa.binary()
    if types.is_struct(kind):
        return pa.struct([(field.name, portable_type(field.type)) for field in kind])
    if types.is_map(kind):
        return pa.map_(portable_type(kind.key_type), portable_type(kind.item_type))
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return pa.list_(portable_type(kind.value_type))
    return _STAND_INS.get(kind, kind)
