"""The formats of tables, and which one a file is in."""

import re
from dataclasses import replace
from typing import Any

from featboost_spark.errors import FeatBoostError
from featboost_spark.io import streams
from featboost_spark.io.columns import Columns
from featboost_spark.io.formats.columnar import inspect_orc, inspect_parquet
from featboost_spark.io.formats.delimited import inspect_delimited
from featboost_spark.io.formats.json_records import (
    inspect_json_array,
    inspect_json_lines,
    is_json_lines,
)
from featboost_spark.io.formats.layout import Layout
from featboost_spark.io.formats.lines import FASTTEXT_PREFIX, FastText, text_lines
from featboost_spark.io.formats.workbook import inspect_workbook
from featboost_spark.io.location import FileInfo

MAX_JSON_ARRAY_BYTES = 500_000_000

_USUAL_COMPRESSION = 3
_PARQUET, _ORC = b"PAR1", re.compile(rb"ORC(?:[^\r\n]{0,100}[\x00-\x08]|\n\W)", re.DOTALL)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FASTTEXT = re.compile(rf"\s*(?:[^\r\n]*\s)?{FASTTEXT_PREFIX}\S")
_JSON = re.compile(r"""\s*(?:\{\s*["}]|\[\s*["{\[\]])""")


def has_table_mark(file: FileInfo) -> bool:
    """Whether a file's content shows it to be a table, whatever its name."""
    try:
        with streams.open_file(file) as raw:
            head = streams.decompressed(raw).read(200)
    except streams.READ_ERRORS:
        return False
    fasttext = head.lstrip(b"\xef\xbb\xbf").startswith(FASTTEXT_PREFIX.encode())
    return fasttext or head.startswith(_PARQUET) or _ORC.match(head) is not None


def inspect_file(file: FileInfo, columns: Columns, encoding: str | None) -> Layout | None:
    """The layout of a table, known by its content. None for a file with nothing in it."""
    name = file.relative
    with streams.reading(name), streams.open_file(file) as raw:
        stream = streams.decompressed(raw)
        head = stream.read(512)
        stream.seek(0)
        if head.startswith(_PARQUET) or (head and name.lower().endswith(".parquet")):
            return inspect_parquet(stream, columns)
        if _ORC.match(head) or (head and name.lower().endswith(".orc")):
            return inspect_orc(stream, file.size, count_stripes=file.location.is_local)
        if head.startswith(_WORKBOOKS):
            return inspect_workbook(stream, columns, name)
        if streams.is_binary(head):
            raise FeatBoostError(
                f"{name} is not text or a table in a known format. Unpack it if it is an archive, "
                "or save it as CSV, JSON Lines, Parquet, ORC or xlsx."
            )
        encoding = encoding or streams.table_encoding(stream, name)
        compressed = stream is not raw
        weight = file.size * (_USUAL_COMPRESSION if compressed else 1)
        facts = {"encoding": encoding, "weight": weight, "compressed": compressed}
        layout = _inspect_text(stream, columns, name, facts)
    return layout and replace(layout, description=f"{layout.description}, {encoding}")


def _inspect_text(
    stream: streams.Stream, columns: Columns, name: str, facts: dict[str, Any]
) -> Layout | None:
    stream.seek(0)
    with text_lines(stream, facts["encoding"]) as lines:
        sample = lines.read(streams.SAMPLE_BYTES).removeprefix("\ufeff")
        sample += lines.readline(MAX_JSON_ARRAY_BYTES // 8) + lines.readline(streams.SAMPLE_BYTES)
    stream.seek(0)
    if not sample.strip():
        return None
    if _JSON.match(sample) or re.search(r"\.(jsonl?|ndjson)\b", name.rpartition("/")[2], re.I):
        if is_json_lines(sample):
            return inspect_json_lines(stream, columns, **facts)
        if facts["weight"] > MAX_JSON_ARRAY_BYTES:
            raise FeatBoostError(
                f"{name} is one JSON value of over {MAX_JSON_ARRAY_BYTES // 1_000_000} MB, which "
                "cannot be read in parts. Save it as JSON Lines."
            )
        return inspect_json_array(stream, columns, name, facts["encoding"], facts["weight"])
    if _FASTTEXT.match(sample):
        names = ("text", "label")
        return FastText(description="fastText lines", names=names, types={}, empty=False, **facts)
    return inspect_delimited(sample, columns, name, **facts)
