"""Formats whose records are made of whole lines, and how such files are read in blocks."""

import codecs
import io
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple, TypeVar

from featboost_spark.io.formats.layout import BATCH_BYTES, BATCH_RECORDS, Layout, Span
from featboost_spark.io.records import Records
from featboost_spark.io.streams import Stream

codecs.register_error("featboost-mark", lambda error: ("\udcff", error.end))  # type: ignore[attr-defined]

Key = TypeVar("Key")
Parsed = tuple[str, int, Any]
"""A record's text, its number of lines, and its cells: a string names a problem; None is blank."""


class Count(NamedTuple):
    """What ends within a block of lines, and the lines of a record that goes on after it."""

    records: int
    lines: int
    carry: str


@contextmanager
def text_lines(stream: Stream, encoding: str) -> Iterator[io.TextIOWrapper]:
    """Lines with their own ends. Bad bytes become lone surrogates, which mark their record."""
    lines = io.TextIOWrapper(stream, encoding, "featboost-mark", newline="")
    try:
        yield lines
    finally:
        if not stream.closed:
            lines.detach()


@dataclass(frozen=True, kw_only=True)
class LineLayout(Layout):
    """A text file in which each record is one line or several."""

    encoding: str
    header_lines: int = 0
    compressed: bool = False

    @property
    def can_be_cut(self) -> bool:
        """Whether a line feed's byte always ends a line, which in UTF-16 it does not."""
        return "\n".encode(self.encoding) == b"\n"

    @abstractmethod
    def parse(self, lines: Iterable[str]) -> Iterator[Parsed]:
        """Every line belongs to one result. A fresh start at any result gives the same rest."""

    def cells(self, record: Any, names: Sequence[str]) -> Sequence[Any] | str:
        """The record's values for these columns, or its problem."""
        return [record[name] for name in names]

    def read(self, stream: Stream, names: Sequence[str], span: Span) -> Iterator[Records]:
        skipped = 0 if span.line else self.header_lines
        with self._lines(stream, span.carry, skipped) as lines:
            yield from self._batches(self.parse(lines), names, span, span.line + skipped + 1)

    def count(self, block: Stream, carry: str, is_first: bool) -> Count:
        """Count a block of whole lines that more will follow, given the one before's `carry`."""
        unfinished: deque[str] = deque()
        ended = False

        def watched(lines: Iterable[str]) -> Iterator[str]:
            nonlocal ended
            for line in lines:
                unfinished.append(line)
                yield line
            ended = True

        records, line_total = 0, self.header_lines * is_first
        with self._lines(block, carry, line_total) as lines:
            for _, line_count, record in self.parse(watched(lines)):
                if ended:
                    break
                records += record is not None
                line_total += line_count
                for _ in range(line_count):
                    unfinished.popleft()
        return Count(records, line_total, "".join(unfinished))

    @contextmanager
    def _lines(self, stream: Stream, carry: str, skipped: int) -> Iterator[Iterable[str]]:
        with text_lines(stream, self.encoding) as lines:
            yield islice(chain(io.StringIO(carry, newline=""), lines), skipped, None)

    def _batches(
        self, parsed: Iterator[Parsed], names: Sequence[str], span: Span, line: int
    ) -> Iterator[Records]:
        first, left = span.record, float("inf") if span.records is None else span.records
        unread = [None] * len(names)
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


def block_spans(
    files: Sequence[Sequence[Key]], count: Callable[[dict[Key, str]], dict[Key, Count]]
) -> dict[Key, Span]:
    """The span of every block, given each file's blocks in order.

    `count` applies `LineLayout.count` to some blocks, each with a carry, and may work in parallel.
    A block is first counted as if it began with a record, and again whenever its carry turns out
    to be another. A parser that starts inside quotes soon falls into step, so twice is the rule.
    """
    carries = {block: "" for blocks in files for block in blocks[:-1]}
    counts: dict[Key, Count] = {}
    stale = dict(carries)
    while stale:
        counts |= count(stale)
        neighbours = (pair for blocks in files for pair in pairwise(blocks[:-1]))
        stale = {b: counts[a].carry for a, b in neighbours if counts[a].carry != carries[b]}
        carries |= stale
    spans = {}
    for blocks in files:
        span = Span()
        for block in blocks[:-1]:
            records, lines, carry = counts[block]
            spans[block] = span._replace(records=records)
            span = Span(span.record + records, None, span.line + lines, carry)
        spans[blocks[-1]] = span
    return spans
