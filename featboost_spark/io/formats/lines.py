"""Formats whose records are made of whole lines, and how such files are cut."""

import codecs
import io
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

from featboost_spark.io import problems
from featboost_spark.io.formats.layout import BATCH_BYTES, BATCH_RECORDS, Layout, Span
from featboost_spark.io.records import Records
from featboost_spark.io.streams import Stream

FASTTEXT_PREFIX = "__label__"
LEAD_IN_BYTES = 1 << 16
"""A parser that starts inside quotes is nearly always in step with the records after this."""

# Where a line end is one byte and undecodable bytes survive a round trip, a file can be entered.
_SIMPLE_ENCODINGS = ("utf-8", "ascii", "cp125", "iso8859", "mac-", "koi8")
codecs.register_error("featboost-mark", lambda error: ("\udcff", error.end))  # type: ignore[attr-defined]

Parsed = tuple[str, int, Any]
"""A record's text, its number of lines, and its cells: a string names a problem; None is blank."""


class Stretch(NamedTuple):
    """Whole records between two byte offsets."""

    start: int
    end: int
    lines: int
    records: int


@contextmanager
def text_lines(stream: Stream, encoding: str) -> Iterator[io.TextIOWrapper]:
    """Lines with their own ends. Bad bytes become lone surrogates, which mark their record."""
    errors = "surrogateescape" if encoding.startswith(_SIMPLE_ENCODINGS) else "featboost-mark"
    lines = io.TextIOWrapper(stream, encoding, errors, newline="")
    try:
        yield lines
    finally:
        if not stream.closed:
            lines.detach()


@dataclass(frozen=True, kw_only=True)
class LineLayout(Layout):
    encoding: str
    header_lines: int = 0
    compressed: bool = False

    @property
    def can_be_cut(self) -> bool:
        return not self.compressed and self.encoding.startswith(_SIMPLE_ENCODINGS)

    @abstractmethod
    def parse(self, lines: Iterable[str]) -> Iterator[Parsed]:
        """Every line belongs to one result. A fresh start at any result gives the same rest."""

    def cells(self, record: Any, names: Sequence[str]) -> Sequence[Any] | str:
        """The record's values for these columns, or its problem."""
        return [record[name] for name in names]

    def read(self, stream: Stream, names: Sequence[str], span: Span) -> Iterator[Records]:
        if span.byte:
            stream.seek(span.byte)
        skipped = 0 if span.byte else self.header_lines
        with text_lines(stream, self.encoding) as lines:
            parsed = self.parse(islice(lines, skipped, None))
            yield from self._batches(parsed, names, span._replace(line=span.line + skipped))

    def _batches(
        self, parsed: Iterator[Parsed], names: Sequence[str], span: Span
    ) -> Iterator[Records]:
        first, line = span.record, span.line + 1
        left = float("inf") if span.records is None else span.records
        unread = [None] * len(names)
        skip = span.skip
        while skip and (passed := next(parsed, None)):
            line += passed[1]
            skip -= passed[2] is not None
        while left:
            rows: list[Sequence[Any]] = []
            lines: list[int] = []
            reasons: list[str | None] = []
            size, most = 0, min(left, BATCH_RECORDS)
            for text, line_count, record in parsed:
                if record is not None:
                    cells = record if isinstance(record, str) else self.cells(record, names)
                    rows.append(unread if isinstance(cells, str) else cells)
                    reasons.append(cells if isinstance(cells, str) else None)
                    lines.append(line)
                    size += len(text)
                line += line_count
                if size >= BATCH_BYTES or len(rows) == most:
                    break
            if not rows:
                return
            columns = dict(zip(names, zip(*rows, strict=True), strict=True))
            yield Records(columns, first, len(rows), lines, reasons)
            first += len(rows)
            left -= len(rows)

    def count_records(self, stream: Stream) -> int:
        with text_lines(stream, self.encoding) as lines:
            parsed = self.parse(islice(lines, self.header_lines, None))
            return sum(record is not None for _, _, record in parsed)

    def measure(self, stream: Stream, start: int, goal: int, goes_on: bool = False) -> Stretch:
        """Count the records from `start` until one ends at or after `goal`.

        If the file `goes_on` after the stream, stop before a record that may reach beyond it.
        """
        stream.seek(start)
        end, line_total, records = start, 0, 0
        exhausted = False

        def watched(lines: Iterable[str]) -> Iterator[str]:
            nonlocal exhausted
            yield from chain(lines)  # Closing this generator must not close the file.
            exhausted = True

        with text_lines(stream, self.encoding) as lines:
            for line in islice(lines, 0 if start else self.header_lines):
                end += self._bytes(line)
                line_total += 1
            for text, line_count, record in self.parse(watched(lines) if goes_on else lines):
                if end >= goal or exhausted:
                    break
                end += self._bytes(text)
                line_total += line_count
                records += record is not None
        return Stretch(start, end, line_total, records)

    def _bytes(self, text: str) -> int:
        return len(text) if text.isascii() else len(text.encode(self.encoding, "surrogateescape"))


@dataclass(frozen=True, kw_only=True)
class FastText(LineLayout):
    """Lines such as `__label__sports The match was drawn`."""

    def parse(self, lines: Iterable[str]) -> Iterator[Parsed]:
        for line in lines:
            yield line, 1, _fasttext_record(line.lstrip("\ufeff").strip())


def _fasttext_record(line: str) -> dict[str, str | None] | str | None:
    before, prefix, rest = line.partition(FASTTEXT_PREFIX)
    if not prefix:
        return {"text": line, "label": None} if line else None
    if FASTTEXT_PREFIX in rest:
        return problems.SEVERAL_LABELS
    label, after = [*rest.split(None, 1), "", ""][:2]
    return {"text": (before + after).strip(), "label": label}
