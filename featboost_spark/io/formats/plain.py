"""Files with a text on each line: alone, or with fastText's labels."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from featboost_spark.io.columns import Columns, loose
from featboost_spark.io.formats.layout import Span
from featboost_spark.io.formats.lines import LineLayout, Parsed
from featboost_spark.io.records import Records
from featboost_spark.io.streams import Stream

FASTTEXT_PREFIX = "__label__"
FASTTEXT_START = re.compile(rf"\s*(?:[^\r\n]*[\s,;|])?{FASTTEXT_PREFIX}\S")
_SEPARATORS = ",;|"
_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')


@dataclass(frozen=True, kw_only=True)
class TextLines(LineLayout):
    """Each line that is not blank is a text."""

    blank: tuple[str, ...]
    """Where several text columns are wanted, those after the first."""

    def parse(self, lines: Iterable[str]) -> Iterator[Parsed]:
        for line in lines:
            text = line.lstrip("\ufeff").strip()
            yield line, 1, [text] if text else None

    def cells(self, record: list[str], names: Sequence[str]) -> list[str]:
        return ["" if name in self.blank else record[0] for name in names]

    def read(self, stream: Stream, names: Sequence[str], span: Span) -> Iterator[Records]:
        return (replace(batch, named_by_line=True) for batch in super().read(stream, names, span))


@dataclass(frozen=True, kw_only=True)
class FastText(LineLayout):
    """Lines such as `__label__sports The match was drawn`."""

    separator: str | None
    """What stands between the label and the text, where that is not a space."""

    def parse(self, lines: Iterable[str]) -> Iterator[Parsed]:
        for line in lines:
            yield line, 1, self._record(line.lstrip("\ufeff").strip())

    @cached_property
    def _label(self) -> re.Pattern[str]:
        end = rf"{re.escape(self.separator)}|" if self.separator else ""
        return re.compile(rf"{FASTTEXT_PREFIX}(\S*?)(?:{end}\s|$|(?={FASTTEXT_PREFIX}))\s*")

    def _record(self, line: str) -> dict[str, Any] | None:
        parts = self._label.split(line)
        if len(parts) == 1:
            return {"text": line, "label": None} if line else None
        labels = [label.rstrip(_SEPARATORS) for label in parts[1::2]]
        follows_a_cell = parts[0].endswith(tuple(_SEPARATORS))
        text = "".join([parts[0][:-1] if follows_a_cell else parts[0], *parts[2::2]]).strip()
        if (self.separator or follows_a_cell) and _QUOTED.fullmatch(text):
            text = text[1:-1].replace('""', '"')
        return {"text": text, "label": labels if len(labels) > 1 else labels[0]}


def inspect_text_lines(columns: Columns, **facts: Any) -> TextLines:
    """Lines that stand for the text columns, whatever those are called."""
    alias = () if "text" in map(loose, columns.text) else ("text",)
    names = (*columns.text, *alias)
    return TextLines(description="a text a line", names=names, blank=columns.text[1:], **facts)


def inspect_fasttext(sample: str, **facts: Any) -> FastText:
    """A mark ends the labels if it is in all of them, and what follows it varies as text does."""
    last_labels = rf"{FASTTEXT_PREFIX}(?![^\r\n]*{FASTTEXT_PREFIX})(\S+)"
    words = set(re.findall(last_labels, sample))
    marks = (
        mark
        for mark in _SEPARATORS
        if all(mark in word for word in words)
        and len({word.partition(mark)[0] for word in words}) < len(words)
    )
    separator = next(marks, None)
    description = "fastText lines" + (f", with {separator!r} after the label" if separator else "")
    return FastText(description=description, names=("text", "label"), separator=separator, **facts)
