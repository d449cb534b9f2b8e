"""One table of a corpus as blocks of documents: pages, hashes, labels and roles."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.block import (
    HASH,
    ID,
    KEPT,
    LABEL_TEXT,
    ROLES,
    SIDE,
    TEXT,
    TRAIN,
    UNIT,
    UNLABELLED,
    Block,
)
from featboost_spark.core.hashing import hash_strings
from featboost_spark.core.target import SEPARATOR, count_names, renamed
from featboost_spark.engine.cluster import Shared
from featboost_spark.io.columns import KEPT_PREFIX, SIDE_PREFIX
from featboost_spark.text.pages import PageReader, read_pages
from featboost_spark.validation.labels import is_missing
from featboost_spark.validation.settings import LabelSettings
from featboost_spark.workflows.survey import ReadTable

GROUPED = "_grouped"  # bool: whether the row's UNIT is that of a group.


@dataclass(frozen=True)
class TableReader:
    """`new_labels` is a table of `id` and `label`, which replace those of the rows."""

    pages: PageReader
    labels: LabelSettings
    new_labels: Shared[pa.Table] | None = None

    def read(self, table: pa.Table, role: str | None = None) -> ReadTable:
        """The rows by role, which is `role` if given, or else follows their split and label."""
        pages = read_pages(table["text"], self.pages.normalised)
        reasons = pc.coalesce(table["problem"].combine_chunks(), pages.field("problem"))
        skipped = table.select([ID, "source"]).append_column("reason", reasons)
        if reasons.null_count < len(reasons):
            table, pages = table.filter(reasons.is_null()), pages.filter(reasons.is_null())
        ids, given, splits, groups = (
            table[name].combine_chunks() for name in (ID, "label", "split", "group")
        )
        seed = self.pages.seed
        hashes, grouped = hash_strings(pages.field("text"), seed), _mask(groups.is_valid())

        replaced = np.zeros(len(ids), bool)
        if self.new_labels:
            sheet = self.new_labels.value
            new = sheet["label"].combine_chunks().take(pc.index_in(ids, sheet[ID]))
            given, replaced = pc.coalesce(new, given), _mask(new.is_valid())
        if separator := self.labels.separator:
            given = pc.replace_substring(given, separator, SEPARATOR)
        labels = renamed(
            given, lambda name: None if is_missing(name, self.labels) else name.strip()
        )

        units = np.where(grouped, hash_strings(groups.fill_null(""), seed), hashes)
        columns = {
            ID: ids,
            TEXT: pages,
            LABEL_TEXT: labels,
            HASH: hashes,
            UNIT: units,
            GROUPED: grouped,
        }
        for column, prefix in ((KEPT, KEPT_PREFIX), (SIDE, SIDE_PREFIX)):
            if names := [name for name in table.column_names if name.startswith(prefix)]:
                columns[column] = table.select(names).rename_columns(
                    [n.removeprefix(prefix) for n in names]
                )
        roles = (
            _roles(splits, labels, replaced)
            if role is None
            else np.full(len(ids), ROLES.index(role))
        )
        return ReadTable(
            [
                Block(0, ROLES[at], piece.columns)
                for at, piece in Block(0, "", columns).split(roles)
            ],
            skipped.filter(reasons.is_valid()),
            has_split=splits.null_count < len(splits),
            has_groups=bool(grouped.any()),
            missing_labels=count_names(given.filter(labels.is_null())),
            relabelled=frozenset(
                zip(ids.filter(replaced).to_pylist(), hashes[replaced].tolist(), strict=True)
            ),
        )


def _roles(splits: pa.StringArray, labels: pa.StringArray, relabelled: np.ndarray) -> np.ndarray:
    """Each row's place in ROLES. A row that was given a new label is no longer unlabelled."""
    train, unlabelled = ROLES.index(TRAIN), ROLES.index(UNLABELLED)
    roles = np.array(pc.index_in(splits.fill_null(TRAIN), pa.array(ROLES)))
    roles[(roles == unlabelled) & relabelled] = train
    roles[(roles == train) & _mask(labels.is_null())] = unlabelled
    return roles


def _mask(flags: pa.BooleanArray) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)
