"""Spreadsheets: xlsx, and the older xls that the same library reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from featboost_spark.errors import FeatBoostError
from featboost_spark.io import values
from featboost_spark.io.columns import Columns, listed, loose
from featboost_spark.io.formats.header import HEADER_ROWS, find_header
from featboost_spark.io.formats.layout import CountedLayout, Span
from featboost_spark.io.records import Records
from featboost_spark.io.streams import Stream


@dataclass(frozen=True, kw_only=True)
class Workbook(CountedLayout):
    """One sheet. `header` is the index of the last row above its records, or -1."""

    sheet: str
    header: int

    def read(self, stream: Stream, names: Sequence[str], span: Span) -> Iterator[Records]:
        rows = _rows(_open(stream), self.sheet)
        filled = _filled(rows, self.header)[: self.stop(span)]
        for first in range(span.record, len(filled), self.batch_records):
            part = filled[first : first + self.batch_records]
            columns = {name: _column(rows, part, self.names.index(name)) for name in names}
            yield Records(columns, first, len(part), [index + 1 for index in part])


def inspect_workbook(stream: Stream, columns: Columns, name: str) -> Workbook:
    """The first sheet that has the text columns, or else the first that has anything."""
    from python_calamine import CalamineError

    try:
        book = _open(stream)
        # Visible sheets come first; the first that has the text columns is read.
        sheets = sorted(book.sheets_metadata, key=lambda s: s.visible != type(s.visible).Visible)
        first = None
        for sheet in sheets:
            layout = _layout(book, sheet.name, columns)
            if layout and not layout.empty and (columns.by_number or columns.text_in(layout.names)):
                return layout
            first = first or layout
    except CalamineError as error:
        raise FeatBoostError(
            f"{name} cannot be read as a spreadsheet: {error}. Unpack it if it is an archive, "
            "or save it again as xlsx or CSV without a password."
        ) from None
    if first is None:
        raise FeatBoostError(f"{name} is empty. Give a file with documents in it.")
    return first


def _layout(book: Any, sheet: str, columns: Columns) -> Workbook | None:
    rows = _rows(book, sheet)
    top = _filled(rows, -1)[:HEADER_ROWS]
    if not top:
        return None
    heads = [[values.as_string(cell) or "" for cell in rows[index]] for index in top]
    names, above, note = find_header(heads, columns)
    header = top[above - 1] if above else -1
    filled = _filled(rows, header)
    kept = set(map(loose, columns.typed))
    others = [other for other in book.sheet_names if other != sheet]
    return Workbook(
        description=f"spreadsheet, sheet {sheet!r}{note}"
        + (f"; other sheets not read: {listed(others, 5)}" if others else ""),
        names=names,
        types={
            name: values.common_type(map(values.type_of, _column(rows, filled, index)))
            for index, name in enumerate(names)
            if loose(name) in kept
        },
        empty=not filled,
        weight=sum(len(cell) if isinstance(cell, str) else 8 for row in rows for cell in row),
        count=len(filled),
        sheet=sheet,
        header=header,
    )


def _open(stream: Stream) -> Any:
    from python_calamine import CalamineWorkbook

    return CalamineWorkbook.from_filelike(stream)


def _rows(book: Any, sheet: str) -> list[list[Any]]:
    found = book.get_sheet_by_name(sheet, load_merged_cells=True)
    rows = found.to_python(skip_empty_area=False)
    # A label merged over several rows is stored in the first alone.
    for (top, left), (bottom, _) in found.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _filled(rows: list[list[Any]], header: int) -> list[int]:
    """The rows below the header that are neither blank nor the header again."""
    return [
        index
        for index in range(header + 1, len(rows))
        if any(not isinstance(cell, str) or cell.strip() for cell in rows[index])
        and (header < 0 or rows[index] != rows[header])
    ]


def _column(rows: list[list[Any]], indices: list[int], position: int) -> list[Any]:
    """A column's cells. A sheet stores every number as a float, and nothing as an empty string."""
    cells = (rows[index][position] for index in indices)
    return [
        int(cell) if isinstance(cell, float) and cell.is_integer() else None if cell == "" else cell
        for cell in cells
    ]
