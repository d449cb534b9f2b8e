"""Records of any format become tables of documents with one schema."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.io import formula_guard, nested, problems, values
from featboost_spark.io.columns import Selection
from featboost_spark.text.pages import join_texts

TABLE_BYTES = 16_000_000
_DOCUMENT_COLUMNS = ("id", "text", "label", "split", "group", "source", "problem")


@dataclass(frozen=True)
class Records:
    """Consecutive records of one file, as columns under the file's own names."""

    columns: Mapping[str, pa.Array | Sequence[Any]]
    first: int
    """How many of the file's records come before these."""
    count: int
    lines: Sequence[int] | None = None
    """The line on which each starts, from 1."""
    problems: Sequence[str | None] | None = None
    guarded: bool = False
    """Whether the cells have FeatBoost's own formula guard."""
    named_by_line: bool = False
    """Whether a missing id takes the line's number, and not the record's."""


def document_schema(kept: Mapping[str, Iterable[pa.DataType]]) -> pa.Schema:
    """The schema of all tables, from the types that each kept column has in the input."""
    types = {name: values.common_type(kinds) for name, kinds in kept.items()}
    return pa.schema(
        [(name, pa.string()) for name in _DOCUMENT_COLUMNS]
        + [(name, pa.string() if kind == pa.null() else kind) for name, kind in types.items()]
    )


def numbered(prefix: str, numbers: Sequence[int] | np.ndarray) -> pa.StringArray:
    """Each number after the prefix."""
    return pc.binary_join_element_wise(prefix, pa.array(numbers, pa.int64()).cast(pa.string()), "")


def to_documents(
    records: Records,
    selection: Selection,
    schema: pa.Schema,
    name: str,
    sources: pa.StringArray | None = None,
    classes: Sequence[str] = (),
) -> pa.Table:
    """The documents of records from the file called `name`. `classes` names numbered labels."""
    numbers = np.arange(records.first + 1, records.first + records.count + 1)
    if sources is None and records.lines is not None:
        sources = numbered(f"{name}, line ", records.lines)
    elif sources is None:
        sources = numbered(f"{name}, record ", numbers)
    nulls = pa.nulls(records.count, pa.string())
    problem = nulls if records.problems is None else pa.array(records.problems, pa.string())

    def column(name: str | None, list_separator: str | None = None) -> pa.StringArray:
        nonlocal problem
        if name is None:
            return nulls
        holder, *keys = selection.paths.get(name, [name])
        cells = nested.follow(records.columns[holder], keys)
        try:
            texts = values.strings(cells, list_separator)
        except (pa.ArrowInvalid, UnicodeError):
            readable, broken = _without_broken_text(cells)
            problem = pc.coalesce(problem, pc.if_else(broken, problems.ENCODING, None))
            texts = values.strings(readable, list_separator)
        return formula_guard.unguarded(texts) if records.guarded else texts

    ids = values.trimmed(column(selection.id))
    if records.named_by_line:
        numbers = np.asarray(records.lines)
    table = {
        "id": pc.coalesce(ids, numbered(f"{name}:", numbers)) if ids.null_count else ids,
        "text": join_texts([column(part, "\n\n") for part in selection.text]),
        "label": values.labels(column(selection.label), sources, classes),
        "split": values.splits(column(selection.split), sources),
        "group": values.trimmed(column(selection.group)),
        "source": sources,
    }
    for output, part in selection.keep.items():
        kind = schema.field(output).type
        is_text = kind == pa.string()
        table[output] = column(part) if is_text else values.typed(records.columns[part], kind)
    return pa.table(table | {"problem": problem}, schema=schema)


def _without_broken_text(cells: pa.Array | Sequence[Any]) -> tuple[list[Any], pa.BooleanArray]:
    """The cells with null for those that are not Unicode, and which those are."""
    readable, broken = [], []
    for cell in cells.cast(pa.binary()).to_pylist() if isinstance(cells, pa.Array) else cells:
        try:
            text = cell.decode() if isinstance(cell, bytes) else cell
            (values.as_string(text) or "").encode()
        except UnicodeError:
            text = None
        readable.append(text)
        broken.append(text is None and cell is not None)
    return readable, pa.array(broken, pa.bool_())


def evenly_sized(tables: Iterable[pa.Table], size: int = TABLE_BYTES) -> Iterator[pa.Table]:
    """The same rows in tables of at most about `size` bytes, each in one chunk."""
    held: list[pa.Table] = []
    held_bytes = 0
    for table in tables:
        for part in slices(table, size):
            if held and held_bytes + part.nbytes > size:
                yield pa.concat_tables(held).combine_chunks()
                held, held_bytes = [], 0
            held.append(part)
            held_bytes += part.nbytes
    if held:
        yield pa.concat_tables(held).combine_chunks()


def slices(table: pa.Table, size: int) -> Iterator[pa.Table]:
    """Parts of about `size` bytes, as copies, since a pickled slice carries its whole parent."""
    if table.nbytes <= size:
        if table.num_rows:
            yield table
        return
    text_bytes = pc.binary_length(table["text"]).to_numpy().astype(np.int64)
    ends = np.cumsum(text_bytes + (table.nbytes - text_bytes.sum()) // table.num_rows)
    start = 0
    while start < table.num_rows:
        limit = size + (ends[start - 1] if start else 0)
        stop = max(start + 1, int(ends.searchsorted(limit, "right")))
        yield table.take(np.arange(start, stop))
        start = stop
