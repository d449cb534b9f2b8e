"""Finding the header among the first rows of a sheet or a CSV file."""

import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from featboost_spark.io.columns import Columns, loose

HEADER_ROWS = 50
_TEXT_NAMES = {"text", "body", "content", "message", "review", "sentence", "tweet", "comment"}

Rows = Sequence[Sequence[str]]


class Header(NamedTuple):
    """A table's column names, how many rows come before its records, and a note for the user."""

    names: tuple[str, ...]
    rows: int
    note: str


def find_header(rows: Rows, columns: Columns) -> Header:
    """The header among a table's first rows. Without one, the columns are named "1", "2", ..."""
    if not columns.by_number:
        index = _named_row(rows, columns)
        return Header(tuple(rows[index]), index + 1, _title_note(rows[:index]))
    filled = [index for index, row in enumerate(rows) if "".join(row).strip()] or [0]
    width = statistics.mode(len(rows[index]) for index in reversed(filled))
    first, *rest = (index for index in filled if len(rows[index]) == width)
    titles = _title_note(rows[:first])
    if _is_header(rows[first], [rows[index] for index in rest], columns):
        return Header(tuple(rows[first]), first + 1, f"{titles}, the first row is a header")
    return Header(tuple(map(str, range(1, width + 1))), first, f"{titles}, no header")


def _named_row(rows: Rows, columns: Columns) -> int:
    """The first row that holds the most of the wanted names.

    When none holds the text columns, it is the first of the usual width, for the error to list.
    """
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    named = [index for index, row in enumerate(rows) if columns.text_in(row)]
    if named:
        best = max(named, key=lambda index: columns.count_in(rows[index]))
        # Below full rows, a lone "text" is a value. A title is narrower than the header.
        below_data = max(widths[:best], default=0) >= max(widths[best], 2)
        if columns.count_in(rows[best]) > 1 or not below_data:
            return best
    usual = statistics.mode([width for width in reversed(widths) if width] or [0])
    return next(index for index, width in enumerate(widths) if width >= usual)


def _is_header(first: Sequence[str], rest: Rows, columns: Columns) -> bool:
    """Whether the first row is plainly names, although columns are given by number."""
    cells = [loose(cell) for cell in first]
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    are_numbered = {0, 1} <= set(numbers) and all(len(cell.split()) < 2 for cell in first)
    words = {loose(name) for name in columns.names if not name.isdecimal()} - {"id"}
    text = next(int(name) for name in columns.text if name.isdecimal()) - 1
    if are_numbered or words & set(cells) or not 0 <= text < len(first):
        return True
    if cells[text] in _TEXT_NAMES:
        return True
    label = int(columns.label) - 1 if (columns.label or "").isdecimal() else -1  # type: ignore[arg-type]
    if not (0 <= label < len(first) and rest):
        return False
    classes = Counter(row[label] for row in rest)
    is_odd_class = first[label] not in classes and len(classes) * 4 <= len(rest)
    usual_words = statistics.median(len(row[text].split()) for row in rest)
    return is_odd_class and len(first[text].split()) <= 2 < usual_words


def _title_note(rows: Rows) -> str:
    count = sum(bool("".join(row).strip()) for row in rows)
    return f", {count} title row{'s' * (count > 1)} above the table" if count else ""
