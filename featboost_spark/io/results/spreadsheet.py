"""CSV files that are safe to open in a spreadsheet."""

import json
from collections.abc import Iterable, Iterator

import pyarrow as pa

from featboost_spark.io.location import Location

_FORMULA = r"^(?:[\t\r\n]|[\s\p{Z}\p{C}]*[=+\-@＝＋－＠])"
_NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"


def write_csv(parts: Iterable[pa.Table], location: Location) -> None:
    """Write tables of one schema as one UTF-8 file. Lists and structs become JSON.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers, and text
    that is only a number, such as the label "-1", stay as they are.
    """
    location.write_chunks(_encoded(parts))


def _encoded(parts: Iterable[pa.Table]) -> Iterator[bytes]:
    from pyarrow import csv

    for index, part in enumerate(parts):
        names = _inert(pa.chunked_array([part.column_names], pa.string())).to_pylist()
        table = pa.Table.from_arrays([_cells(column) for column in part.columns], names)
        sink = pa.BufferOutputStream()
        csv.write_csv(table, sink, csv.WriteOptions(include_header=index == 0))
        yield sink.getvalue().to_pybytes()


def _cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    types, kind = pa.types, column.type
    if types.is_dictionary(kind):
        return _cells(column.cast(kind.value_type))
    if types.is_nested(kind):  # JSON begins with a bracket, which no spreadsheet runs.
        values = column.to_pylist()
        texts = [
            None if value is None else json.dumps(value, ensure_ascii=False, default=str)
            for value in values
        ]
        return pa.chunked_array([texts], pa.large_string())
    if types.is_primitive(kind) or types.is_decimal(kind):
        return column
    return _inert(column.cast(pa.large_string()))


def _inert(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    import pyarrow.compute as pc

    is_formula = pc.and_not(
        pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _NUMBER)
    )
    return pc.if_else(is_formula, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)
