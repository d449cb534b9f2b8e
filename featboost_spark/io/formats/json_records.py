"""JSON Lines and JSON arrays."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from featboost_spark.errors import FeatBoostError
from featboost_spark.io import problems, values
from featboost_spark.io.columns import Columns, holders, loose
from featboost_spark.io.formats.layout import CountedLayout, Layout, Span
from featboost_spark.io.formats.lines import LineLayout, Parsed, text_lines
from featboost_spark.io.records import Records
from featboost_spark.io.streams import SAMPLE_BYTES, Stream

_DECODER = json.JSONDecoder(strict=False)
# Also comment lines, and the fence of a Markdown code block that the file was pasted from.
_SPACE = re.compile(r"(?:[\s\ufeff]|(?:```|//|#)[^\r\n]*)*+")


@dataclass(frozen=True)
class JsonSurvey:
    """What some of a file's records show of its columns."""

    text: frozenset[str]
    """The loose names of the keys that may hold the text."""
    shapes: tuple[tuple[str, ...], ...]
    """The records' lists of keys."""
    kinds: frozenset[tuple[str, pa.DataType]]
    """The types seen in kept columns, by loose name."""
    answers: frozenset[bool]
    """Whether the values of `answer` were among Prodigy's."""

    def __or__(self, other: "JsonSurvey") -> "JsonSurvey":
        shapes = tuple(dict.fromkeys(self.shapes + other.shapes))
        return JsonSurvey(self.text, shapes, self.kinds | other.kinds, self.answers | other.answers)

    @property
    def fields(self) -> dict[str, Any]:
        """The fields of a layout that follow from this survey."""
        names = tuple(dict.fromkeys(key for shape in self.shapes for key in shape))
        seen = {name: [kind for key, kind in self.kinds if key == loose(name)] for name in names}
        types = {name: values.common_type(kinds) for name, kinds in seen.items() if kinds}
        return {"names": names, "types": types, "survey": self}

    @cached_property
    def _usual_keys(self) -> set[str]:
        shapes = (shape for shape in self.shapes if not self.text.isdisjoint(map(loose, shape)))
        return {key for shape in shapes for key in shape}

    def cells(self, record: Any, names: Sequence[str]) -> list[Any] | str:
        """A parsed record's values for these columns, or its problem."""
        if not isinstance(record, dict):
            return problems.NOT_JSON
        try:
            return [record[name] for name in names]
        except KeyError:
            cells = {loose(key): value for key, value in record.items()}
        # Writers leave out null fields, so only a record of another shape lacks its text.
        if self.text.isdisjoint(cells) and not (record and self._usual_keys.issuperset(record)):
            return problems.NO_TEXT_FIELD
        return [record.get(name, cells.get(loose(name))) for name in names]


@dataclass(frozen=True, kw_only=True)
class _Json(Layout):
    survey: JsonSurvey

    @property
    def has_answers(self) -> bool:
        return self.survey.answers == {True}


@dataclass(frozen=True, kw_only=True)
class JsonLines(LineLayout, _Json):
    """One object on each line."""

    def parse(self, lines: Iterable[str]) -> Iterator[Parsed]:
        # The line stays unparsed until its cells are wanted, so that counting is quick.
        for line in lines:
            is_blank = line[0] != "{" and _SPACE.fullmatch(line)
            yield line, 1, None if is_blank else [line]

    def cells(self, record: list[str], names: Sequence[str]) -> list[Any] | str:
        return self.survey.cells(_object(record[0].rstrip(", \r\n")), names)


@dataclass(frozen=True, kw_only=True)
class JsonArray(CountedLayout, _Json):
    """A file that is parsed whole. The text columns' names tell where its records lie."""

    encoding: str
    text: tuple[str, ...]

    def read(self, stream: Stream, names: Sequence[str], span: Span) -> Iterator[Records]:
        records = _array(stream, self.encoding, self.text, "The JSON file")
        stop = self.stop(span)
        for first in range(span.record, stop, self.batch_records):
            part = records[first : min(first + self.batch_records, stop)]
            rows = [self.survey.cells(record, names) for record in part]
            reasons = [row if isinstance(row, str) else None for row in rows]
            cells = [[None] * len(names) if isinstance(row, str) else row for row in rows]
            columns = dict(zip(names, zip(*cells, strict=True), strict=True))
            yield Records(columns, first, len(rows), problems=reasons)


def is_json_lines(sample: str) -> bool:
    """Whether the start of a JSON file has whole objects on lines of their own."""
    lines = re.split(r"[\r\n]+", _SPACE.sub("", sample, count=1).strip(), maxsplit=20)
    whole_objects = (line.startswith("{") and _object(line) is not None for line in lines)
    is_one_value = lines[0].startswith("[") or lines[0].rstrip().endswith(("[", "{"))
    return len(lines) > 1 and not is_one_value and any(whole_objects)


def survey_lines(stream: Stream, columns: Columns, encoding: str) -> JsonSurvey:
    """The survey of a JSON Lines file, or of any block of its lines."""
    with text_lines(stream, encoding) as lines:
        return _survey(_telling_records(lines, columns), columns)


def inspect_json_array(
    stream: Stream, columns: Columns, name: str, encoding: str, weight: int
) -> JsonArray:
    """The layout of a file that is one JSON value, or several in a row."""
    records = _array(stream, encoding, columns.text, name)
    return JsonArray(
        description="JSON",
        empty=not records,
        weight=weight,
        count=len(records),
        encoding=encoding,
        text=columns.text,
        **_survey(records, columns).fields,
    )


def _object(line: str) -> dict[str, Any] | None:
    try:
        value = _DECODER.decode(line.lstrip("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _telling_records(lines: Any, columns: Columns) -> Iterator[Any]:
    """The first records, and later ones that may show a new column or a kept one's type."""
    # Most files have no id, and are not read through to make sure.
    names = [name for name in columns.names if columns.id or name != "id"]
    unseen = {holders([name]): re.sub(r"\..*", "", f'"{name.lower()}"') for name in names}
    first = True
    while (unseen or columns.typed) and (block := lines.readlines(SAMPLE_BYTES)):
        text = "" if first or columns.typed else "".join(block).lower()
        if not text or any(key in text for key in unseen.values()):
            for record in filter(None, map(_object, block)):
                yield record
                if unseen:
                    keys = set(map(loose, record))
                    unseen = {name: mark for name, mark in unseen.items() if not name & keys}
        first = False


def _survey(records: Iterable[Any], columns: Columns) -> JsonSurvey:
    kept = set(map(loose, columns.typed))
    shapes: dict[tuple[str, ...], list[tuple[str, str]]] = {}
    kinds, answers = set(), set()
    for record in records:
        if isinstance(record, dict):
            shape = tuple(record)
            if shape not in shapes:
                shapes[shape] = [(key, loose(key)) for key in shape if loose(key) in kept]
            kinds.update([(name, values.type_of(record[key])) for key, name in shapes[shape]])
            if "answer" in record:
                answers.add(record["answer"] in ("accept", "reject", "ignore"))
    return JsonSurvey(holders(columns.text), tuple(shapes), frozenset(kinds), frozenset(answers))


def _array(stream: Stream, encoding: str, text_names: Sequence[str], name: str) -> list[Any]:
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


def _records_in(value: Any, text_names: Sequence[str]) -> list[Any]:
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    parts = list(value.values())
    if set(map(loose, text_names)).isdisjoint(map(loose, value)):  # An envelope: {"data": [...]}.
        if holders(text_names) & {loose(key) for key in value if isinstance(value[key], dict)}:
            return [value]  # Or one record, with its text nested.
        lists = [part for part in parts if part and isinstance(part, list)]
        lists = [part for part in lists if isinstance(part[0], dict)]
        return lists[0] if len(lists) == 1 else [value]
    if all(isinstance(part, dict) for part in parts):  # By column, as pandas writes by default.
        rows = dict.fromkeys(row for part in parts for row in part)
        return [{key: column.get(row) for key, column in value.items()} for row in rows]
    if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
    return [value]
