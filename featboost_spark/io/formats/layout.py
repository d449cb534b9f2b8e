"""What every format of table offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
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
    line: int = 0
    """How many lines come before it. Unless that is none, the stream is a later block of lines."""
    carry: str = ""
    """The start of its first record, where that lies in earlier blocks."""


@dataclass(frozen=True, kw_only=True)
class Layout(ABC):
    """What was found out about a file: all that a task needs to read any part of it."""

    description: str
    names: tuple[str, ...]
    weight: int
    """Roughly the bytes of its records, once read."""
    empty: bool = False
    encoding: str | None = None
    types: dict[str, pa.DataType] = field(default_factory=dict)
    """The types of the columns; those not here are strings."""
    class_names: dict[str, list[str]] = field(default_factory=dict)
    """For columns of Hugging Face's class numbers, the names."""

    @property
    def has_answers(self) -> bool:
        """Whether Prodigy wrote the file, with an `answer` that accepts or rejects each label."""
        return {"answer", "_task_hash"} <= set(self.names)

    @abstractmethod
    def read(self, stream: Stream, names: Sequence[str], span: Span) -> Iterator[Records]:
        """These columns of the span's records, a few megabytes at a time."""


@dataclass(frozen=True, kw_only=True)
class CountedLayout(Layout):
    """A file whose number of records is known, so that it is cut by arithmetic."""

    count: int

    def cut(self, fractions: Sequence[float]) -> list[Span]:
        """Spans that meet at these rising fractions of the records."""
        bounds = [0, *(round(fraction * self.count) for fraction in fractions), self.count]
        return [Span(start, stop - start) for start, stop in pairwise(bounds)]

    def stop(self, span: Span) -> int:
        """How many records come before the span's end."""
        return self.count if span.records is None else min(span.record + span.records, self.count)

    @property
    def batch_records(self) -> int:
        """How many records make a batch."""
        return max(1, min(BATCH_RECORDS, BATCH_BYTES * self.count // max(self.weight, 1)))
