"""New documents as a model's input, the same for `load` and for Spark's DataFrames."""

from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from typing import Any

import pyarrow as pa

from featboost_spark.core.model import Model
from featboost_spark.errors import FeatBoostError
from featboost_spark.io import values
from featboost_spark.io.columns import Columns, listed
from featboost_spark.text.pages import join_texts


def input_names(model: Model, found: Sequence[str], where: str) -> list[str]:
    """The columns among `found` that the run read, matched as on the command line.

    A column called `text` serves where the run's only text column is absent.
    """
    names = tuple(model.columns["text"])
    if len(names) == 1 and not Columns(names).text_in(found) and "text" in found:
        return ["text"]
    return [find_column(name, found, where) for name in names]


def find_column(name: str, found: Sequence[str], where: str) -> str:
    """The input's own spelling of a column's name. An absent or ambiguous one is an error."""
    if not Columns((name,)).text_in(found):
        raise FeatBoostError(f"No column {name!r} in {where}. The columns are: {', '.join(found)}.")
    return Columns((name,), label=name, id=name).resolve(found, where).text[0]


def joined_text(columns: Sequence[Any]) -> pa.StringArray:
    """The text that a run makes of these columns, each an Arrow array or a list."""
    return join_texts([values.strings(column, "\n\n") for column in columns])


def texts_of(documents: Any, model: Model) -> pa.StringArray | pa.ChunkedArray:
    """One text a document, from texts, records, a dict of columns, or a pandas or Arrow table."""
    if isinstance(documents, str | bytes):
        raise FeatBoostError("Give a list of texts, such as [text], not a single string.")
    try:
        table = _as_columns(
            documents := documents if isinstance(documents, Sized) else list(documents)
        )
        if table is None:
            return pa.array(documents, pa.string(), from_pandas=True)
        names = input_names(model, [name for name in table if isinstance(name, str)], "the input")
        columns = [_cells(table[name]) for name in names]
        if len(set(map(len, columns))) > 1:
            raise FeatBoostError(f"The columns {listed(names)} differ in length.")
        return joined_text(columns)
    except (pa.ArrowException, UnicodeError) as error:
        raise FeatBoostError(f"Each text must be a valid string or None: {error}") from None


def _as_columns(documents: Any) -> Any:
    """A mapping from column names to columns, or None for plain texts."""
    if isinstance(documents, pa.Table | pa.RecordBatch):
        return dict(zip(documents.column_names, documents.columns, strict=True))
    if isinstance(documents, Mapping):
        is_record = any(isinstance(value, str) for value in documents.values())
        return _as_columns([documents]) if is_record else documents
    if isinstance(documents, list | tuple) and documents and isinstance(documents[0], Mapping):
        names = dict.fromkeys(name for record in documents for name in record)
        return {name: [record.get(name) for record in documents] for name in names}
    if hasattr(documents, "columns") and hasattr(documents, "shape"):
        return {name: documents[name] for name in documents.columns}
    return None


def _cells(column: Any) -> pa.Array | list[Any]:
    if isinstance(column, list | tuple):
        return list(column)
    with suppress(pa.ArrowException):  # A pandas column may mix types.
        array = pa.array(column, from_pandas=True)
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return list(column)
