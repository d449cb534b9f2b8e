"""Arrow schemas as Spark sees them, MLlib's vectors and feature names included."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from featboost_spark.core.vectors import VECTOR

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


def vector_field(name: str, size: int, names: Sequence[str] | None = None) -> pa.Field:
    """A column that Spark reads as MLlib vectors of `size` features."""
    attributes: dict[str, Any] = {"num_attrs": int(size)}
    if names is not None and len(names) != size:
        raise ValueError(f"{len(names)} names for {size} features")
    if names is not None and 0 < size <= MAX_NAMED_COLUMNS:
        numeric = [{"idx": index, "name": name} for index, name in enumerate(_unique(names))]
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


def _unique(names: Sequence[str]) -> list[str]:
    """MLlib looks features up by name, and refuses an empty one."""
    given = set(names)
    unique: dict[str, None] = {}
    for index, name in enumerate(names):
        if not name or name in unique:
            name = f"{name}#{index}"
            while name in given or name in unique:
                name += "#"
        unique[str(name)] = None
    return list(unique)


def portable_type(kind: pa.DataType) -> pa.DataType:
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
