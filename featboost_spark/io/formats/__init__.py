"""The formats of tables, and which one a file is in."""

import re
from typing import Any

from featboost_spark.errors import FeatBoostError
from featboost_spark.io import compression, streams
from featboost_spark.io.columns import Columns
from featboost_spark.io.encodings import Encodings, unicode_encoding
from featboost_spark.io.formats import columnar, delimited, json_records, plain
from featboost_spark.io.formats.layout import Layout
from featboost_spark.io.formats.lines import text_lines
from featboost_spark.io.formats.workbook import inspect_workbook
from featboost_spark.io.location import FileInfo

MAX_JSON_ARRAY_BYTES = 500_000_000

_USUAL_COMPRESSION = 3
_PARQUET, _ORC = b"PAR1", re.compile(rb"ORC(?:[^\r\n]{0,100}[\x00-\x08]|\n\W)", re.DOTALL)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARROW = b"\xff\xff\xff\xff"
_JSON = re.compile(r"""\s*(?:\{\s*["}]|\[\s*["{\[\]])""")
_JSON_NAME = re.compile(r"\.(?:jsonl?|ndjson)\b[^/]*$", re.IGNORECASE)
_CSV_NAME = re.compile(r"\.(?:csv|tsv|tab)\b[^/]*$", re.IGNORECASE)


def is_columnar(head: bytes) -> bool:
    """Whether these are the first bytes of a Parquet or an ORC file."""
    return head.startswith(_PARQUET) or _ORC.match(head) is not None


def has_table_mark(file: FileInfo) -> bool:
    """Whether a file's content shows it to be a table, whatever its name."""
    try:
        with streams.open_file(file) as raw:
            head = compression.decompressed(raw, file.relative).read(200)
    except streams.READ_ERRORS:
        return False
    is_fasttext = head.lstrip(b"\xef\xbb\xbf").startswith(plain.FASTTEXT_PREFIX.encode())
    return is_fasttext or is_columnar(head)


def is_made_of_lines(head: bytes, name: str) -> bool:
    """Whether a file whose content starts so can be read in blocks that end at line feeds."""
    if streams.is_binary(head) or unicode_encoding(head) not in ("utf-8", None):
        return False
    sample = head.decode("utf-8-sig", "replace")
    return not _is_json(sample, name) or json_records.is_json_lines(sample)


def inspect_file(
    raw: streams.Stream, name: str, size: int, columns: Columns, encodings: Encodings
) -> Layout | None:
    """The layout of a table file of `size` bytes, by its content. None if nothing is in it."""
    with streams.reading(name):
        stream = compression.decompressed(raw, name)
        head = stream.read(512)
        stream.seek(0)
        if head.startswith(_PARQUET) or (head and name.lower().endswith(".parquet")):
            return columnar.inspect_parquet(stream, columns)
        if _ORC.match(head) or (head and name.lower().endswith(".orc")):
            return columnar.inspect_orc(stream, size, count_stripes=not streams.is_remote(raw))
        if head.startswith(_ARROW):
            return columnar.inspect_arrow(stream, size)
        if head.startswith(_WORKBOOKS):
            return inspect_workbook(stream, columns, name)
        if streams.is_binary(head):
            raise FeatBoostError(
                f"{name} is not text or a table in a known format. Unpack it if it is an archive, "
                "or save it as CSV, JSON Lines, Parquet, ORC or xlsx."
            )
        compressed = stream is not raw
        weight = size * (_USUAL_COMPRESSION if compressed else 1)
        encoding = encodings.of_table(stream, name)
        facts = {"encoding": encoding, "weight": weight, "compressed": compressed}
        return _inspect_text(stream, columns, name, facts)


def _is_json(sample: str, name: str) -> bool:
    return bool(_JSON.match(sample) or _JSON_NAME.search(name))


def _inspect_text(
    stream: streams.Stream, columns: Columns, name: str, facts: dict[str, Any]
) -> Layout | None:
    encoding, weight = facts["encoding"], facts["weight"]
    stream.seek(0)
    with text_lines(stream, encoding) as lines:
        sample = lines.read(streams.SAMPLE_BYTES).removeprefix("\ufeff")
        sample += lines.readline(MAX_JSON_ARRAY_BYTES // 8) + lines.readline(streams.SAMPLE_BYTES)
    stream.seek(0)
    if not sample.strip():
        return None
    if _is_json(sample, name):
        if json_records.is_json_lines(sample):
            survey = json_records.survey_lines(stream, columns, encoding)
            return json_records.JsonLines(description="JSON Lines", **survey.fields, **facts)
        if weight > MAX_JSON_ARRAY_BYTES:
            raise FeatBoostError(
                f"{name} is one JSON value of over {MAX_JSON_ARRAY_BYTES // 1_000_000} MB, which "
                "cannot be read in parts. Save it as JSON Lines."
            )
        return json_records.inspect_json_array(stream, columns, name, encoding, weight)
    if plain.FASTTEXT_START.match(sample) and not columns.by_number:
        return plain.inspect_fasttext(sample, **facts)
    layout = delimited.inspect_delimited(sample, columns, name, **facts)
    is_named = not columns.by_number and columns.text_in(layout.names)
    parts = {"label", "id", "split", "group"} - set(columns.optional)
    needs_more = any(getattr(columns, part) for part in parts)
    if is_named or needs_more or _CSV_NAME.search(name) or delimited.has_columns(sample):
        return layout
    return plain.inspect_text_lines(columns, **facts)
