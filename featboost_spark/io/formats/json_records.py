"""JSON Lines and JSON arrays."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from featboost_spark.errors import FeatBoostError
from featboost_spark.io import problems, values
from featboost_spark.io.columns import Columns, loose
from featboost_spark.io.formats.layout import CountedLayout, Span
from featboost_spark.io.formats.lines import LineLayout, Parsed, text_lines
from featboost_spark.io.records import Records
from featboost_spark.io.streams import SAMPLE_BYTES, Stream

_DECODER = json.JSONDecoder(strict=False)
_SPACE = re.compile(r"[\s\ufeff]*")


@dataclass(frozen=True)
class _Keys:
    text: frozenset[str]
    usual: frozenset[str]
    """The keys of the records that have a text."""

    def cells(self, record: Any, names: Sequence[str]) -> list[Any] | str:
        if not isinstance(record, dict):
            return problems.NOT_JSON
        try:
            return [record[name] for name in names]
        except KeyError:
            cells = {loose(key): value for key, value in record.items()}
        # Writers leave out null fields, so only a record of another shape lacks its text.
        if self.text.isdisjoint(cells) and not (record and self.usual.issuperset(record)):
            return problems.NO_TEXT_FIELD
        return [record.get(name, cells.get(loose(name))) for name in names]


@dataclass(frozen=True, kw_only=True)
class JsonLines(LineLayout):
    keys: _Keys

    def parse(self, lines: Iterable[str]) -> Iterator[Parsed]:
        # The line stays unparsed until its cells are wanted, so that counting is quick.
        for line in lines:
            yield line, 1, [line] if line.lstrip("\ufeff").strip() else None

    def cells(self, record: list[str], names: Sequence[str]) -> list[Any] | str:
        return self.keys.cells(_object(record[0]), names)


@dataclass(frozen=True, kw_only=True)
class JsonArray(CountedLayout):
    encoding: str
    keys: _Keys

    def read(self, stream: Stream, names: Sequence[str], span: Span) -> Iterator[Records]:
        records = _array(stream, self.encoding, self.keys.text, "The JSON file")
        stop = self.stop(span)
        for first in range(span.record, stop, self.batch_records):
            part = records[first : min(first + self.batch_records, stop)]
            rows = [self.keys.cells(record, names) for record in part]
            reasons = [row if isinstance(row, str) else None for row in rows]
            cells = [[None] * len(names) if isinstance(row, str) else row for row in rows]
            columns = dict(zip(names, zip(*cells, strict=True), strict=True))
            yield Records(columns, first, len(rows), problems=reasons)


def is_json_lines(sample: str) -> bool:
    lines = re.split(r"[\r\n]+", sample.strip(), maxsplit=20)
    whole_objects = (line.startswith("{") and _object(line) is not None for line in lines)
    return len(lines) > 1 and not lines[0].startswith("[") and any(whole_objects)


def inspect_json_lines(stream: Stream, columns: Columns, **facts: Any) -> JsonLines:
    with text_lines(stream, facts["encoding"]) as lines:
        survey = _survey(_telling_records(lines, columns), columns)
    return JsonLines(description="JSON Lines", empty=False, **survey, **facts)


def inspect_json_array(
    stream: Stream, columns: Columns, name: str, encoding: str, weight: int
) -> JsonArray:
    records = _array(stream, encoding, frozenset(map(loose, columns.text)), name)
    return JsonArray(
        description="JSON",
        empty=not records,
        weight=weight,
        count=len(records),
        encoding=encoding,
        **_survey(records, columns),
    )


def _object(line: str) -> dict[str, Any] | None:
    try:
        value = _DECODER.decode(line.lstrip("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _telling_records(lines: Any, columns: Columns) -> Iterator[Any]:
    """The first records, and later ones that may show a new column or a kept one's type."""
    unseen = {loose(name): f'"{name.lower()}"' for name in columns.names}
    if columns.id is None:  # Most files have none, and are not read through to make sure.
        del unseen["id"]
    first = True
    while (unseen or columns.keep) and (block := lines.readlines(SAMPLE_BYTES)):
        text = "" if first or columns.keep else "".join(block).lower()
        if not text or any(key in text for key in unseen.values()):
            for record in filter(None, map(_object, block)):
                yield record
                for key in record if unseen else ():
                    unseen.pop(loose(key), None)
        first = False


def _survey(records: Iterable[Any], columns: Columns) -> dict[str, Any]:
    text, kept = frozenset(map(loose, columns.text)), set(map(loose, columns.keep))
    shapes: dict[tuple[str, ...], list[str]] = {}
    kinds: dict[str, set[pa.DataType]] = defaultdict(set)
    for record in records:
        if isinstance(record, dict):
            shape = tuple(record)
            if shape not in shapes:
                shapes[shape] = [key for key in shape if loose(key) in kept]
            for key in shapes[shape]:
                kinds[loose(key)].add(values.type_of(record[key]))
    names = tuple(dict.fromkeys(key for shape in shapes for key in shape))
    usual = frozenset(key for shape in shapes if text & set(map(loose, shape)) for key in shape)
    types = {key: values.common_type(kinds[loose(key)]) for key in names if loose(key) in kept}
    return {"names": names, "types": types, "keys": _Keys(text, usual)}


def _array(stream: Stream, encoding: str, text_names: frozenset[str], name: str) -> list[Any]:
    """The records of a file that is one JSON value, or several in a row."""
    with text_lines(stream, encoding) as lines:
        text = lines.read()
    records: list[Any] = []
    position = 0
    try:
        while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            value, position = _DECODER.raw_decode(text, position)
            records += _records_in(value, text_names)
    except (ValueError, RecursionError) as error:
        raise FeatBoostError(
            f"{name} is not valid JSON: {error}. Mend or export it again."
        ) from None
    return records


def _records_in(value: Any, text_names: frozenset[str]) -> list[Any]:
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    parts = list(value.values())
    if text_names.isdisjoint(map(loose, value)):  # An envelope, such as {"data": [...]}.
        lists = [part for part in parts if part and isinstance(part, list)]
        lists = [part for part in lists if isinstance(part[0], dict)]
        return lists[0] if len(lists) == 1 else [value]
    if all(isinstance(part, dict) for part in parts):  # By column, as pandas writes by default.
        rows = dict.fromkeys(row for part in parts for row in part)
        return [{key: column.get(row) for key, column in value.items()} for row in rows]
    if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
    return [value]
