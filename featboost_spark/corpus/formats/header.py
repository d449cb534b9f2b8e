"""Finding the header among the first rows of a sheet or a CSV file."""

from collections.abc import Sequence

from featboost_spark.corpus.columns import Columns

HEADER_ROWS = 50


def find_header(rows: Sequence[Sequence[str]], columns: Columns) -> int:
    """The first row that holds the most of the wanted names.

    When none holds the text columns, it is the first of the widest, for the error to list.
    """
    named = [index for index, row in enumerate(rows) if columns.text_in(row)]
    if named:
        return max(named, key=lambda index: columns.count_in(rows[index]))
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = sorted(filter(None, widths))[len(list(filter(None, widths))) // 4 :] or [0]
    return next(index for index, width in enumerate(widths) if width >= usual[0])


def title_note(rows: Sequence[Sequence[str]]) -> str:
    count = sum(bool("".join(row).strip()) for row in rows)
    return f", {count} title row{'s' * (count > 1)} above the header" if count else ""
