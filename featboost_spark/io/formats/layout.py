"""What every format of table offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import pyarrow as pa

from featboost_spark.io.records import Records
from featboost_spark.io.streams import Stream

BATCH_BYTES = 4_000_000
BATCH_RECORDS = 20_000


class Span(NamedTuple):
    """A run of whole records. The default is the whole file."""

    record: int = 0
    """How many records come before it."""
    records: int | None = None
    byte: int = 0
    line: int = 0
    skip: int = 0
    """Records to pass over after `byte`, where the file cannot be entered further on."""


def cut_by_count(count: int, fractions: Sequence[float]) -> list[Span]:
    bounds = [0, *(round(fraction * count) for fraction in fractions), count]
    return [Span(start, stop - start, skip=start) for start, stop in pairwise(bounds)]


@dataclass(frozen=True, kw_only=True)
class Layout(ABC):
    """What the driver found out about a file: all that a task needs to read any part of it."""

    description: str
    names: tuple[str, ...]
    types: dict[str, pa.DataType]
    """The types of the columns; those not here are strings."""
    empty: bool
    weight: int
    """Roughly the bytes of its records, once read."""

    @abstractmethod
    def read(self, stream: Stream, names: Sequence[str], span: Span) -> Iterator[Records]:
        """These columns of the span's records, a few megabytes at a time."""


@dataclass(frozen=True, kw_only=True)
class CountedLayout(Layout):
    """A file whose number of records is known, so that it is cut by arithmetic."""

    count: int

    def cut(self, fractions: Sequence[float]) -> list[Span]:
        return cut_by_count(self.count, fractions)

    def stop(self, span: Span) -> int:
        return self.count if span.records is None else span.record + span.records

    @property
    def batch_records(self) -> int:
        return max(1, min(BATCH_RECORDS, BATCH_BYTES * self.count // max(self.weight, 1)))
