"""Values within a column of structs, lists or JSON, named by a dotted path."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.errors import FeatBoostError
from featboost_spark.io.columns import listed, loose

Cells: TypeAlias = pa.Array | Sequence[Any]


def follow(cells: Cells, keys: Sequence[str], misses: set[str] | None = None) -> Cells:
    """What each cell holds at these keys, or None.

    In a list, a number picks an item from 0, and any other key is looked up in every item.
    Where a key is absent, the keys that are there in its place are added to `misses`.
    """
    if not keys:
        return cells
    if isinstance(cells, pa.Array) and pa.types.is_struct(cells.type):
        names = [field.name for field in cells.type]
        if (name := _key(keys[0], names)) is None:
            raise FeatBoostError(f"No field is called {keys[0]!r} among {listed(names)}.")
        return follow(pc.struct_field(cells, names.index(name)), keys[1:], misses)
    values = cells.to_pylist() if isinstance(cells, pa.Array) else cells
    return [_within(value, keys, set() if misses is None else misses) for value in values]


def _key(wanted: str, keys: Any) -> str | None:
    return wanted if wanted in keys else next((k for k in keys if loose(k) == loose(wanted)), None)


def _within(value: Any, keys: Sequence[str], misses: set[str]) -> Any:
    if not keys:
        return value
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value or "null")
    if isinstance(value, list) and value and isinstance(value[0], tuple):  # Arrow's maps.
        value = {str(key): item for key, item in value}
    if isinstance(value, list):
        if keys[0].isdecimal():
            index = int(keys[0])
            return _within(value[index], keys[1:], misses) if index < len(value) else None
        found = (_within(item, keys, misses) for item in value)
        lists = (part if isinstance(part, list) else [part] for part in found if part is not None)
        return [item for part in lists for item in part] or None
    if isinstance(value, dict) and (key := _key(keys[0], value)) is not None:
        return _within(value[key], keys[1:], misses)
    if value is not None:
        misses.update(value if isinstance(value, dict) else [""])
    return None
