"""CSV and TSV, in the dialects that people save."""

import csv
import io
import statistics
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from featboost_spark.io import formula_guard, problems
from featboost_spark.io.columns import Columns
from featboost_spark.io.formats.header import HEADER_ROWS, find_header
from featboost_spark.io.formats.layout import Span
from featboost_spark.io.formats.lines import LineLayout, Parsed
from featboost_spark.io.records import Records
from featboost_spark.io.streams import SAMPLE_BYTES, Stream
from featboost_spark.text.markup import MAX_DOCUMENT_BYTES, TOO_LARGE

_CODE_FENCE = "```"  # Ends a table that was pasted from Markdown.
_SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars"}
_STANDARD, _NO_QUOTING, _BACKSLASH, _PADDED = (
    "standard quoting",
    "no quoting",
    "backslash escapes",
    "spaces after separators",
)
_QUOTINGS: dict[str, dict[str, Any]] = {
    _STANDARD: {},
    _BACKSLASH: {"escapechar": "\\"},
    _PADDED: {"skipinitialspace": True},
    _NO_QUOTING: {"quoting": csv.QUOTE_NONE},
}


@dataclass(frozen=True, kw_only=True)
class Delimited(LineLayout):
    """Rows of fields in one dialect."""

    separator: str
    quoting: str = _STANDARD

    def read(self, stream: Stream, names: Sequence[str], span: Span) -> Iterator[Records]:
        guarded = formula_guard.is_own_header(self.names)
        return (replace(batch, guarded=guarded) for batch in super().read(stream, names, span))

    def rows(self, lines: Iterable[str]) -> Iterator[tuple[str, int, list[str] | csv.Error]]:
        """Each row's text, lines and fields. Broken quoting costs one line, not the rows after."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_BYTES))
        lines = iter(lines)
        first = [line.removeprefix("\ufeff") for line in islice(lines, 1)]
        again: deque[str] = deque(first)
        taken: list[str] = []

        def supply() -> Iterator[str]:
            while again:
                taken.append(again.popleft())
                yield taken[-1]
            for line in lines:
                taken.append(line)
                yield line

        while True:
            options = _QUOTINGS[self.quoting]
            try:
                for fields in csv.reader(
                    supply(), delimiter=self.separator, strict=True, **options
                ):
                    yield "".join(taken), len(taken), fields
                    taken.clear()
                return
            except csv.Error as error:
                yield taken[0], 1, error
                again.extendleft(reversed(taken[1:]))
                taken.clear()

    def parse(self, lines: Iterable[str]) -> Iterator[Parsed]:
        header = list(self.names)
        for text, line_count, fields in self.rows(lines):
            if isinstance(fields, csv.Error):
                yield text, line_count, self._mended(text)
            elif len(fields) == len(header) and fields[0].strip() and fields != header:
                yield text, line_count, fields
            else:
                yield text, line_count, self._fitted(fields)

    def _mended(self, line: str) -> list[str] | str | None:
        """A line such as `"Jaws" is long,film` was never quoted: its quotes are text."""
        if len(line) > MAX_DOCUMENT_BYTES:
            return TOO_LARGE
        fields = line.rstrip("\r\n").split(self.separator)
        if len(fields) != len(self.names) or any(field.count('"') % 2 for field in fields):
            return problems.QUOTES
        return [_unwrapped(field) for field in fields]

    def _fitted(self, fields: list[str]) -> list[str] | str | None:
        """A row at the header's width. Blank rows and repeats of the header are no records."""
        if "".join(fields).strip() in ("", _CODE_FENCE) or tuple(fields) == self.names:
            return None
        width = len(self.names)
        if "".join((*fields[width:], *self.names[len(fields) :])).strip():
            return problems.FIELD_COUNT
        return fields

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def cells(self, record: list[str], names: Sequence[str]) -> list[str]:
        positions = self._positions
        return [record[positions[name]] for name in names]


def _unwrapped(field: str) -> str:
    """A field without its quotes, where those are its only ones and enclose it."""
    bare = field.strip()
    return bare[1:-1] if bare.count('"') == 2 and bare[0] == bare[-1] == '"' else field


def inspect_delimited(sample: str, columns: Columns, name: str, **facts: Any) -> Delimited:
    """Find the separator and header by the wanted names, and the quoting by what reads cleanly.

    `csv.Sniffer` goes by the counts of characters, which prose in a column misleads.
    """
    lines = list(io.StringIO(sample, newline=""))
    separators = sorted(_SEPARATORS, key=lambda mark: mark != "\t" or ".tsv" not in name.lower())
    blank = Delimited(description="", names=(), separator=",", **facts)
    headed = [_with_header(replace(blank, separator=mark), lines, columns) for mark in separators]

    def merit(found: Delimited) -> tuple[int, int]:
        if columns.by_number:
            return _usual_width(lines, found.separator) > 0, len(found.names)
        return columns.count_in(found.names), len(found.names)

    layout = max(headed, key=merit)
    # With one column, the separator is whichever the rows do not hold.
    rivals = [found for found in headed if len(found.names) == len(layout.names) == 1] or [layout]
    body, cut_short = lines[layout.header_lines :], len(sample) >= SAMPLE_BYTES
    header = "".join(lines[layout.header_lines - 1 : layout.header_lines])
    if 0 < header.count(layout.separator) == header.count(f"{layout.separator} "):
        layout = replace(layout, quoting=_PADDED)
    if _faults(layout, body, cut_short):
        dialects = [replace(found, quoting=way) for way in _QUOTINGS for found in rivals]
        layout = min([layout, *dialects], key=lambda found: _faults(found, body, cut_short))
    return replace(
        layout,
        empty=all(record is None for _, _, record in layout.parse(body)),
        description=f"separated by {_SEPARATORS[layout.separator]}, {layout.quoting}"
        + layout.description,
    )


def _with_header(layout: Delimited, lines: list[str], columns: Columns) -> Delimited:
    found = list(islice(replace(layout, quoting=_PADDED).rows(lines), HEADER_ROWS))
    rows = [fields if isinstance(fields, list) else [] for _, _, fields in found]
    header = find_header(rows, columns)
    header_lines = sum(line_count for _, line_count, _ in found[: header.rows])
    return replace(layout, names=header.names, header_lines=header_lines, description=header.note)


def has_columns(sample: str) -> bool:
    """Whether these lines are rows of several fields, and not prose with commas in it."""
    lines = list(io.StringIO(sample.lstrip(), newline=""))
    marks = (m for m in _SEPARATORS if m == "\t" or (m in lines[0] and f"{m} " not in lines[0]))
    return any(_usual_width(lines, mark) > 1 for mark in marks)


def _usual_width(lines: list[str], separator: str) -> int:
    """The number of fields that four in five of the first rows have, or else 0."""
    layout = Delimited(description="", names=(), separator=separator, weight=0, encoding="")
    widths = [
        len(fields) if isinstance(fields, list) else text.count(separator) + 1
        for text, _, fields in islice(layout.rows(lines), HEADER_ROWS)
        if text.strip()
    ] or [0]
    usual = statistics.mode(widths)
    return usual if widths.count(usual) * 5 >= len(widths) * 4 else 0


def _faults(layout: Delimited, lines: list[str], cut_short: bool) -> int:
    """Signs that the lines are not in this dialect. A sample may end inside its last record."""
    faults = 0
    for _, _, fields in layout.rows(lines):
        if isinstance(fields, csv.Error):
            if cut_short and "end of data" in str(fields):
                break
            faults += 1
        elif layout._fitted(fields) == problems.FIELD_COUNT:
            faults += 1
        elif layout.quoting == _NO_QUOTING:
            # Fields in quotes show that the file has quoting after all.
            faults += any(len(field) > 1 and field[0] == field[-1] == '"' for field in fields)
    return faults
