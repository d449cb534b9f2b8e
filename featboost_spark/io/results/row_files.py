"""Tables as one CSV, JSON Lines or xlsx file, whose text no spreadsheet will run."""

import base64
import datetime
import io
import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

import pyarrow as pa

from featboost_spark.errors import FeatBoostError
from featboost_spark.io import formula_guard
from featboost_spark.io.location import Location
from featboost_spark.io.results.schemas import portable_schema, portable_table
from featboost_spark.io.results.single_file import write_whole

ROW_FILE_SUFFIXES = (".csv", ".jsonl", ".xlsx")
SHEET_ROWS = 1_048_576
CELL_CHARACTERS = 32_767

_EXACT_IN_A_SHEET = 10**15  # Excel keeps 15 digits.
# What XML cannot hold is written as _xHHHH_, and so is an underscore that would be read as such.
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write_rows(tables: Iterable[pa.Table], schema: pa.Schema, target: Location) -> int:
    """Write the schema's columns of the tables as the file `target`, whole or not at all.

    Its suffix, one of `ROW_FILE_SUFFIXES`, decides the format. Where that has no lists or structs,
    they become JSON. Returns how many cells the formula guard changed, which only CSV needs.
    """
    portable = portable_schema(schema)
    parts = (portable_table(table, portable) for table in tables)
    name, changed = target.name.lower(), list[int]()
    if name.endswith(".csv"):
        chunks = _csv(chain([portable.empty_table()], parts), changed)
    elif name.endswith(".jsonl"):
        chunks = ("".join(f"{_json(row)}\n" for row in t.to_pylist()).encode() for t in parts)
    else:
        chunks = _workbook(parts, portable.names, target)
    write_whole(target, lambda file: file.write_chunks(chunks))
    return sum(changed)


def _json(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, default=_text)
    except ValueError:  # JSON has no NaN or infinity.
        return _json(json.loads(json.dumps(value, default=_text), parse_constant=lambda _: None))


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        return _json(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def _csv(tables: Iterable[pa.Table], changed: list[int]) -> Iterator[bytes]:
    """The file's bytes. Counts of the cells that were guarded are added to `changed`."""
    from pyarrow import csv

    def cells(column: pa.Array) -> pa.Array:
        if pa.types.is_nested(column.type) or column.type == pa.binary():
            texts = [None if value is None else _text(value) for value in column.to_pylist()]
            column = pa.array(texts, pa.string())
        if column.type == pa.string():
            column, count = formula_guard.guarded(column)
            changed.append(count)
        return column

    for index, table in enumerate(tables):
        names = table.column_names if index else cells(pa.array(table.column_names)).to_pylist()
        sink, options = io.BytesIO(), csv.WriteOptions(include_header=index == 0)
        csv.write_csv(pa.table(list(map(cells, table.columns)), names), sink, options)
        yield sink.getvalue()


def _workbook(tables: Iterable[pa.Table], names: list[str], target: Location) -> Iterator[bytes]:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("FeatBoost")
    sheet.freeze_panes = "A2"

    def too_much(cause: str) -> FeatBoostError:
        return FeatBoostError(f"{target} cannot hold {cause}. Give an --out that ends in .csv.")

    def cell(value: Any, name: str) -> Any:
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        if value is None or _is_native_to_sheets(value):
            return value
        text = _NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", _text(value))
        if len(text.encode("utf-16-le")) > 2 * CELL_CHARACTERS:
            raise too_much(f"a cell of over {CELL_CHARACTERS:,} characters in {name!r}")
        stored = WriteOnlyCell(sheet, text)
        stored.data_type, stored.quotePrefix = "s", True  # It stays text when it is edited, too.
        return stored

    with closing(sheet):
        sheet.append(list(map(cell, names, names)))
        rows = 1
        for table in tables:
            if (rows := rows + table.num_rows) > SHEET_ROWS:
                raise too_much(f"over {SHEET_ROWS - 1:,} rows")
            for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
                sheet.append(list(map(cell, row, names)))
    book.save(sink := io.BytesIO())
    yield sink.getvalue()


def _is_native_to_sheets(value: Any) -> bool:
    if isinstance(value, datetime.date):
        return value.year >= 1900 and getattr(value, "tzinfo", None) is None
    return isinstance(value, int) and abs(value) < _EXACT_IN_A_SHEET
