"""Cell values as strings, labels and splits, the same from every format."""

import ast
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.target import SEPARATOR
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.columns import loose

_SPELLINGS = {
    "train": ("train", "training", "trn", "trainset", "trainingset"),
    "test": ("test", "testing", "tst", "testset", "holdout", "heldout", "eval", "evaluation"),
    "unlabelled": ("unlabelled", "unlabeled", "unsup", "unsupervised", "predict"),
}
# A run validates inside its training rows, so that is where validation rows belong.
_VALIDATION = ("validation", "valid", "val", "dev", "development")
SPLITS = {spelling: split for split, spellings in _SPELLINGS.items() for spelling in spellings}
SPLITS |= dict.fromkeys(_VALIDATION, "train")

_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), date: pa.date32()}
_TYPES[datetime] = pa.timestamp("us")
_NUMPY_GAP = re.compile(r"(?<=')\s+(?=')|(?<=[\d.])\s+(?=-?\d+[\s.\]])(?!.*')")


def as_string(value: Any) -> str | None:
    """A typed value as text. Whole numbers have no decimal point; NaN is a missing value."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float):
        return None if value != value else str(int(value) if value.is_integer() else value)
    return str(value)


def strings(values: pa.Array | Sequence[Any], list_separator: str | None = None) -> pa.StringArray:
    """A column as strings. With a separator, the items of a list are joined."""
    if isinstance(values, pa.Array):
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if values.type == pa.float32():  # Widened by way of its digits, 0.1 stays 0.1.
            values = values.cast(pa.string()).cast(pa.float64())
        if not (pa.types.is_floating(values.type) or pa.types.is_nested(values.type)):
            values = values.cast(pa.string())
            values.validate(full=True)  # Parquet does not enforce UTF-8.
            return values
        values = values.to_pylist()
    if set(map(type, values)) - {str, type(None)}:
        if list_separator is not None:
            values = [_joined(value, list_separator) for value in values]
        values = [as_string(value) for value in values]
    return pa.array(values, pa.string())


def _joined(value: Any, separator: str) -> Any:
    if isinstance(value, list):
        return separator.join(filter(None, map(as_string, value)))
    return value


def trimmed(values: pa.StringArray) -> pa.StringArray:
    """Without padding, and null when nothing is left."""
    values = pc.utf8_trim_whitespace(values)
    return pc.if_else(pc.equal(values, ""), None, values)


def labels(
    values: pa.StringArray, sources: pa.StringArray, classes: Sequence[str] = ()
) -> pa.StringArray:
    """Labels that agree however a number or a boolean was saved.

    A list's labels are joined by `SEPARATOR`, which alone stands for an empty list. With
    `classes`, a number stands for the class at that place, and -1 for none. An object is refused
    under its entry in `sources`.
    """
    coded = trimmed(values).dictionary_encode()
    names = _plain_labels(coded.dictionary, classes)
    if pc.any(pc.match_substring_regex(coded.dictionary, r"^[\[{]")).as_py():
        lists = [_items(cell) for cell in coded.dictionary.to_pylist()]
        for code, items in enumerate(lists):
            if any(isinstance(item, dict | list | tuple) for item in items or ()):
                raise FeatBoostError(
                    f"{sources[pc.index(coded.indices, code).as_py()]}: the label "
                    f"{coded.dictionary[code].as_py()[:80]!r} is an object, not a class. Give "
                    "--label the path to the class in it, such as label.choices."
                )
        flat = strings([item for items in lists for item in items or ()])
        plain = iter(_plain_labels(trimmed(flat), classes).to_pylist())
        cells = names.to_pylist()
        for code, items in enumerate(lists):
            if items is not None:
                distinct = dict.fromkeys(filter(None, islice(plain, len(items))))
                cells[code] = SEPARATOR.join(distinct) or SEPARATOR
        names = pa.array(cells, pa.string())
    return names.take(coded.indices)


def _plain_labels(names: pa.StringArray, classes: Sequence[str]) -> pa.StringArray:
    names = pc.replace_substring_regex(names, r"^(-?\d+)\.0+$", r"\1")
    if classes:
        places = pc.index_in(names, pa.array([str(place) for place in range(-1, len(classes))]))
        names = pc.if_else(places.is_valid(), pa.array([None, *classes]).take(places), names)
    return pc.if_else(
        pc.match_substring_regex(names, "(?i)^(true|false)$"), pc.utf8_lower(names), names
    )


def _items(cell: str) -> list[Any] | None:
    """The items of a list as JSON, Python or NumPy prints it, or an object alone. Else None."""
    if cell[0] in "[{":
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            try:
                value = json.loads(cell)
            except ValueError:
                value = ast.literal_eval(_NUMPY_GAP.sub(", ", cell))
            if isinstance(value, set):
                return sorted(value)
            return value if isinstance(value, list) else [value]
    return None


def splits(values: pa.StringArray, sources: pa.StringArray) -> pa.StringArray:
    """Each value as "train", "test", "unlabelled" or null. Any other is refused."""
    coded = trimmed(values).dictionary_encode()
    names = [SPLITS.get(loose(name)) for name in coded.dictionary.to_pylist()]
    if None in names:
        unknown = names.index(None)
        source = sources[pc.index(coded.indices, unknown).as_py()]
        raise FeatBoostError(
            f"{source}: the split {coded.dictionary[unknown].as_py()[:60]!r} is not known. "
            "Use train, test or unlabelled."
        )
    return pa.array(names, pa.string()).take(coded.indices)


def type_of(value: Any) -> pa.DataType:
    """The column type that holds a JSON or spreadsheet value."""
    if value is None:
        return pa.null()
    if type(value) is int and abs(value) >= 2**63:
        return pa.string()
    return _TYPES.get(type(value), pa.string())


def common_type(types: Iterable[pa.DataType]) -> pa.DataType:
    """The type that holds all of these, which at worst is a string."""
    schemas = [pa.schema({"": kind}) for kind in set(types) | {pa.null()}]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()


def typed(values: pa.Array | Sequence[Any], kind: pa.DataType) -> pa.Array:
    """A column as the type that `common_type` gave for it."""
    if kind == pa.string():
        return strings(values)
    if isinstance(values, pa.Array):
        return values.cast(kind, safe=False)
    return pa.array(
        [float(v) if type(v) is int else v for v in values] if kind == pa.float64() else values,
        kind,
    )
