"""The unit that Spark moves: a few thousand rows, held by column."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from featboost_spark.core.vectors import mixed_widths

# An Arrow array or table, a NumPy array or a CSR matrix: anything with one row a document.
Column = Any

TRAIN, UNLABELLED, TEST = ROLES = ("train", "unlabelled", "test")

HASH = "_hash"  # uint64: the seeded hash of the text.
COPY = "_copy"  # uint64: the same for a text and its near copies; HASH if it has none.
UNIT = "_unit"  # uint64: the hash of the row's group, or else COPY. Splits and folds follow it.
KEY = "_key"  # int64: unique within one data set.
ID = "id"
TEXT = "text"  # Pages: a struct of the visible text and its fields.
LABEL = "label"  # As the target encodes it: the class index or -1, or a matrix of several labels.
LABEL_TEXT = "_label"
SIDE = "_side"  # A table of the columns beside the text, where there are any.
KEPT = "_kept"  # A table of the columns that pass through, where there are any.


@dataclass(frozen=True)
class Block:
    """Rows of one role. The number fixes the block's place in every reduction."""

    number: int
    role: str
    columns: dict[str, Column]

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def __len__(self) -> int:
        column = next(iter(self.columns.values()))
        return column.shape[0] if sparse.issparse(column) else len(column)

    def with_columns(self, columns: dict[str, Column]) -> "Block":
        """The block with these columns added or replaced."""
        return Block(self.number, self.role, self.columns | columns)

    def select(self, *names: str) -> "Block":
        """The block with only these columns."""
        return Block(self.number, self.role, {name: self.columns[name] for name in names})

    def take(self, rows: np.ndarray) -> "Block":
        """The rows at these positions, or under this mask."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        taken = {name: take(column, rows) for name, column in self.columns.items()}
        return Block(self.number, self.role, taken)

    def split(self, parts: np.ndarray) -> Iterator[tuple[int, "Block"]]:
        """Each part number that occurs, with its rows in their present order."""
        order = np.argsort(parts, kind="stable")
        numbers, starts = np.unique(parts[order], return_index=True)
        for number, rows in zip(numbers.tolist(), np.split(order, starts[1:]), strict=False):
            yield number, self if len(rows) == len(self) else self.take(rows)


def take(column: Column, rows: np.ndarray) -> Column:
    """The column's rows at these positions."""
    return column.take(rows) if isinstance(column, pa.Array | pa.Table) else column[rows]


def stack(columns: Sequence[Column]) -> Column:
    """The columns' rows, one after another. Dense and sparse matrices together become sparse."""
    first = columns[0]
    if len(columns) == 1:
        return first
    if isinstance(first, pa.Table):
        return pa.concat_tables(columns, promote_options="permissive")
    if isinstance(first, pa.Array):
        return pa.concat_arrays(columns)
    for column in columns:
        if column.shape[1:] != first.shape[1:]:
            raise mixed_widths(first.shape[1], column.shape[1])
    if any(sparse.issparse(column) for column in columns):
        return sparse.vstack([sparse.csr_matrix(column) for column in columns], format="csr")
    return np.concatenate(columns)


def stack_blocks(blocks: Sequence[Block]) -> Block:
    """The blocks' rows as one block, with the first one's number, role and columns."""
    first = blocks[0]
    columns = {name: stack([block[name] for block in blocks]) for name in first.columns}
    return Block(first.number, first.role, columns)


def byte_size(column: Column) -> int:
    """The bytes that a column's values take in memory."""
    if sparse.issparse(column):
        return column.data.nbytes + column.indices.nbytes + column.indptr.nbytes
    return column.nbytes


def in_order(blocks: Iterable[Block]) -> Block:
    """The blocks' rows as one block, in the order of their numbers."""
    return stack_blocks(sorted(blocks, key=lambda block: block.number))
