"""Finding the header among the first rows of a sheet or a CSV file."""

import statistics
from collections.abc import Sequence

from featboost_spark.io.columns import Columns

HEADER_ROWS = 50


def find_header(rows: Sequence[Sequence[str]], columns: Columns) -> int:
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


def title_note(rows: Sequence[Sequence[str]]) -> str:
    count = sum(bool("".join(row).strip()) for row in rows)
    return f", {count} title row{'s' * (count > 1)} above the header" if count else ""
