"""A corpus to blocks of documents: visible text, hashes, classes and the train/test split."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD, StorageLevel

from featboost_spark.corpus.columns import KEPT_PREFIX
from featboost_spark.corpus.reader import Corpus
from featboost_spark.errors import FeatBoostError
from featboost_spark.kernels.block import (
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
from featboost_spark.kernels.hashing import hash_strings
from featboost_spark.kernels.holdout import choose_held_bins, holdout_bins, with_all_copies
from featboost_spark.stages.arranging import arrange
from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.survey import Intake, Survey, survey_of
from featboost_spark.text.markup import visible_text


@dataclass(frozen=True)
class Documents:
    """Blocks with `text` (pages), ID, LABEL_TEXT, LABEL, HASH and UNIT, and what was read."""

    blocks: Blocks
    classes: list[str]
    survey: Survey
    skipped: RDD  # Tables of id, source and reason.


def load_documents(
    corpus: Corpus,
    test: Corpus | None = None,
    seed: int = 0,
    test_share: float = 0.0,
    max_unreadable: float = 0.01,
) -> Documents:
    """Hold out `test_share` of the labelled rows, unless `test` or a split column decides."""
    intakes = corpus.tables.map(lambda table: _intake(table, seed, None))
    if test:
        intakes = intakes.union(test.tables.map(lambda table: _intake(table, seed, TEST)))
    survey = survey_of(intakes.persist(StorageLevel.MEMORY_AND_DISK), max_unreadable)
    if not survey.pool.rows:
        raise FeatBoostError("Every document is a test row. Some must be left to learn from.")
    labels, counts = survey.label_counts()
    share = 0.0 if test or survey.has_split else test_share
    held = choose_held_bins(counts, share, by_class=not survey.has_groups)
    trained = (counts * ~held).any(axis=1)
    classes = labels.filter(trained)
    if len(classes) == 1:
        raise FeatBoostError(
            f"All training rows have the single class {classes[0].as_py()!r}. "
            "At least two classes are needed."
        )

    settle = _holding_out(labels, held, survey.has_groups)
    blocks = arrange(_indexed(intakes, classes), survey.pool, survey.test, len(classes), settle)
    assert blocks is not None
    if not survey.skipped:
        intakes.unpersist()
    return Documents(blocks, classes.to_pylist(), survey, intakes.map(lambda i: i.skipped))


def load_new_documents(
    corpus: Corpus, classes: list[str], seed: int, max_unreadable: float
) -> Documents:
    """Documents that are only transformed. They stay in their order, without a shuffle."""
    intakes = corpus.tables.map(lambda table: _intake(table, seed, TEST))
    survey = survey_of(intakes.persist(StorageLevel.MEMORY_AND_DISK), max_unreadable)
    pieces = _indexed(intakes, pa.array(classes, pa.string()))
    blocks = Blocks.in_order(pieces, [*survey.columns, LABEL], len(classes))
    return Documents(blocks, classes, survey, intakes.map(lambda intake: intake.skipped))


def _indexed(intakes: RDD, classes: pa.StringArray) -> RDD:
    return intakes.flatMap(lambda intake: intake.pieces).map(
        lambda piece: piece.with_columns({LABEL: _class_indices(piece[LABEL_TEXT], classes)})
    )


def _class_indices(labels: pa.StringArray, classes: pa.StringArray) -> np.ndarray:
    return np.array(pc.index_in(labels, classes).fill_null(-1), np.int32)


def _intake(table: pa.Table, seed: int, role: str | None) -> Intake:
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
    return Intake(pieces, skipped.filter(reasons.is_valid()), *given)


def _mask(flags: pa.BooleanArray) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def _holding_out(
    labels: pa.StringArray, held_bins: np.ndarray, has_groups: bool
) -> Callable[[Block], Iterator[Block]]:
    packed = np.packbits(held_bins, axis=1, bitorder="little")

    def settle(block: Block) -> Iterator[Block]:
        if block.role != TRAIN:
            yield block
            return
        bins = holdout_bins(block[UNIT])
        held = packed[_class_indices(block[LABEL_TEXT], labels), bins >> 3] >> (bins & 7) & 1 > 0
        if not has_groups:
            held = with_all_copies(held, block[HASH])
        for is_held, part in block.split(held):
            yield Block(0, TEST if is_held else TRAIN, part.columns)

    return settle
