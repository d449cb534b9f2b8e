"""A corpus to blocks of documents: visible text, hashes, classes and the train/test split."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.block import (
    HASH,
    ID,
    KEPT,
    LABEL,
    LABEL_TEXT,
    ROLES,
    TEST,
    TRAIN,
    UNIT,
    Block,
)
from featboost_spark.core.hashing import hash_strings
from featboost_spark.core.target import Target
from featboost_spark.engine.arranging import arrange
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.reading.corpus import Corpus
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.columns import KEPT_PREFIX
from featboost_spark.text.markup import visible_text
from featboost_spark.validation.holdout import choose_held_bins, holdout_bins, with_all_copies
from featboost_spark.workflows.survey import ReadTable, Survey, survey_of


@dataclass(frozen=True)
class Documents:
    """Blocks with `text` (pages), ID, LABEL_TEXT, LABEL, HASH and UNIT, and what was read."""

    blocks: Blocks
    survey: Survey
    skipped: Dataset[pa.Table]  # Tables of id, source and reason.


def load_documents(
    corpus: Corpus,
    test: Corpus | None = None,
    seed: int = 0,
    test_share: float = 0.0,
    max_unreadable: float = 0.01,
) -> Documents:
    """Hold out `test_share` of the labelled rows, unless `test` or a split column decides."""
    tables = corpus.tables.map(lambda table: _read_table(table, seed, None))
    if test:
        tables = tables.followed_by(test.tables.map(lambda table: _read_table(table, seed, TEST)))
    survey = survey_of(tables.cache(), max_unreadable)
    if not survey.learned.rows:
        raise FeatBoostError("Every document is a test row. Some must be left to learn from.")
    labels, counts = survey.label_counts()
    share = 0.0 if test or survey.has_split else test_share
    held = choose_held_bins(counts, share, by_class=not survey.has_groups)
    trained = (counts * ~held).any(axis=1)
    target = Target(labels.filter(trained).to_pylist())
    if len(target) == 1:
        raise FeatBoostError(
            f"All training rows have the single class {target.classes[0]!r}. "
            "At least two classes are needed."
        )

    settle = _holding_out(Target(labels.to_pylist()), held, survey.has_groups)
    blocks = arrange(_indexed(tables, target), survey.learned, survey.test, target, settle)
    assert blocks is not None
    if not survey.skipped:
        tables.release()
    return Documents(blocks, survey, tables.map(lambda i: i.skipped))


def load_new_documents(
    corpus: Corpus, target: Target, seed: int, max_unreadable: float
) -> Documents:
    """Documents that are only transformed. They stay in their order, without a shuffle."""
    tables = corpus.tables.map(lambda table: _read_table(table, seed, TEST))
    survey = survey_of(tables.cache(), max_unreadable)
    pieces = _indexed(tables, target)
    blocks = Blocks.in_order(pieces, [*survey.columns, LABEL], target)
    return Documents(blocks, survey, tables.map(lambda read: read.skipped))


def _indexed(tables: Dataset[ReadTable], target: Target) -> Dataset[Block]:
    return tables.flat_map(lambda read: read.pieces).map(
        lambda piece: piece.with_columns({LABEL: target.encode(piece[LABEL_TEXT])})
    )


def _read_table(table: pa.Table, seed: int, role: str | None) -> ReadTable:
    pages = visible_text(table["text"])
    reasons = pc.coalesce(table["problem"].combine_chunks(), pages.field("problem"))
    skipped = table.select([ID, "source"]).append_column("reason", reasons)
    if reasons.null_count < len(reasons):
        table, pages = table.filter(reasons.is_null()), pages.filter(reasons.is_null())
    ids, labels, splits, groups = (
        table[name].combine_chunks() for name in (ID, "label", "split", "group")
    )
    hashes = hash_strings(pages.field("text"), seed)
    units = np.where(_mask(groups.is_valid()), hash_strings(groups.fill_null(""), seed), hashes)
    columns = {ID: ids, "text": pages, LABEL_TEXT: labels, HASH: hashes, UNIT: units}
    if kept := [name for name in table.column_names if name.startswith(KEPT_PREFIX)]:
        names = [name.removeprefix(KEPT_PREFIX) for name in kept]
        columns[KEPT] = table.select(kept).rename_columns(names)
    roles = np.array(pc.index_in(splits.fill_null(TRAIN), pa.array(ROLES)))
    roles[(roles == 0) & _mask(labels.is_null())] = 1
    if role:
        roles[:] = ROLES.index(role)
    pieces = [
        Block(0, ROLES[at], piece.columns) for at, piece in Block(0, "", columns).split(roles)
    ]
    given = splits.null_count < len(splits), groups.null_count < len(groups)
    return ReadTable(pieces, skipped.filter(reasons.is_valid()), *given)


def _mask(flags: pa.BooleanArray) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def _holding_out(
    labels: Target, held_bins: np.ndarray, has_groups: bool
) -> Callable[[Block], Iterator[Block]]:
    packed = np.packbits(held_bins, axis=1, bitorder="little")

    def settle(block: Block) -> Iterator[Block]:
        if block.role != TRAIN:
            yield block
            return
        bins = holdout_bins(block[UNIT])
        held = packed[labels.encode(block[LABEL_TEXT]), bins >> 3] >> (bins & 7) & 1 > 0
        if not has_groups:
            held = with_all_copies(held, block[HASH])
        for is_held, part in block.split(held):
            yield Block(0, TEST if is_held else TRAIN, part.columns)

    return settle
