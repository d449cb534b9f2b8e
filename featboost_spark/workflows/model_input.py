"""New documents as a model's input, the same for `load` and for Spark's DataFrames."""

from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from featboost_spark.core.model import Model
from featboost_spark.errors import FeatBoostError
from featboost_spark.io import values
from featboost_spark.io.columns import Columns, listed
from featboost_spark.io.nested import Cells, follow
from featboost_spark.text.pages import join_texts

ColumnPath = tuple[str, ...]  # One of the input's columns, then any keys within its cells.


def find_column(name: str, found: Sequence[str], where: str) -> ColumnPath:
    """Where the input has a column, matched as on the command line. An absent one is an error."""
    columns = Columns((name,), label=name, id=name)
    if not (columns.text_in(found) or (name.isdecimal() and 0 < int(name) <= len(found))):
        raise FeatBoostError(f"No column {name!r} in {where}. The columns are: {', '.join(found)}.")
    selection = columns.resolve(found, where)
    return selection.paths.get(name, selection.text)


@dataclass(frozen=True)
class ModelInput:
    """Where an input has the columns that a run read."""

    text: list[ColumnPath]
    side: dict[str, ColumnPath]

    @staticmethod
    def find(
        model: Model, found: Sequence[str], where: str, text: Sequence[str] = ()
    ) -> "ModelInput":
        """Among the columns `found`. `text` names other text columns than the run's.

        A column called `text` serves where the run's only text column is absent.
        """
        names = tuple(text or model.columns["text"])
        if not text and len(names) == 1 and "text" in found and not Columns(names).text_in(found):
            names = ("text",)
        side = {name: find_column(name, found, where) for name in model.side_names}
        return ModelInput([find_column(name, found, where) for name in names], side)

    @property
    def names(self) -> list[str]:
        """The input's columns that are read."""
        return list(dict.fromkeys(path[0] for path in (*self.text, *self.side.values())))

    def read(self, columns: Mapping[str, Cells]) -> tuple[pa.StringArray, pa.Table | None]:
        """The texts and the columns beside them, as `Model.start` takes them."""
        texts = [values.strings(follow(columns[name], keys), "\n\n") for name, *keys in self.text]
        side = {
            name: as_array(follow(columns[path[0]], path[1:])) for name, path in self.side.items()
        }
        return join_texts(texts), pa.table(side) if side else None


def as_model_input(documents: Any, model: Model) -> tuple[Any, pa.Table | None]:
    """`ModelInput.read` of texts, records, a dict of columns, or a pandas or Arrow table."""
    if isinstance(documents, str | bytes):
        raise FeatBoostError("Give a list of texts, such as [text], not a single string.")
    documents = documents if isinstance(documents, Sized) else list(documents)
    table = _as_columns(documents)
    if table is None and model.side_names and len(documents):
        raise FeatBoostError(
            f"This model also needs the columns {listed(model.side_names)}. Give a DataFrame or "
            "records that have them, or use `featboost predict`."
        )
    try:
        if table is None:
            return pa.array(documents, pa.string(), from_pandas=True), None
        by_name = {str(name): column for name, column in table.items()}
        wanted = ModelInput.find(model, list(by_name), "the input")
        columns = {name: _cells(by_name[name]) for name in wanted.names}
        if len(set(map(len, columns.values()))) > 1:
            raise FeatBoostError(f"The columns {listed(wanted.names)} differ in length.")
        return wanted.read(columns)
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


def _cells(column: Any) -> Cells:
    if isinstance(column, np.ndarray) and column.ndim == 2:
        return list(column)
    with suppress(pa.ArrowException):  # A column may mix types.
        array = pa.array(column, from_pandas=True)
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return list(column)


def as_array(cells: Any) -> pa.Array:
    """A column as Arrow has it, or as text if its cells are of mixed types."""
    cells = _cells(cells)
    return cells if isinstance(cells, pa.Array) else values.strings(cells)
