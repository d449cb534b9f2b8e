"""A corpus to blocks of documents, with their classes, near copies and train/test split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.block import COPY, LABEL, LABEL_TEXT, TEST, TRAIN, UNIT, UNLABELLED, Block
from featboost_spark.core.model import Model
from featboost_spark.core.target import SEPARATOR, Target
from featboost_spark.engine.arranging import arrange
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.reading.corpus import Corpus
from featboost_spark.errors import FeatBoostError
from featboost_spark.text.pages import PageReader
from featboost_spark.validation.labels import find_classes, require_unambiguous
from featboost_spark.validation.near_copies import (
    STRATUM,
    TEST_STRATUM,
    UNLABELLED_STRATUM,
    find_near_copies,
    with_copies,
)
from featboost_spark.validation.settings import LabelSettings
from featboost_spark.validation.splitting import split_rows
from featboost_spark.workflows.relabelling import read_sheets, require_matched
from featboost_spark.workflows.survey import ReadTable, Survey, survey_of
from featboost_spark.workflows.table_rows import GROUPED, TableReader


@dataclass(frozen=True)
class Documents:
    """Blocks with TEXT, ID, LABEL_TEXT, LABEL, HASH and UNIT, and what was read."""

    blocks: Blocks
    reader: PageReader
    survey: Survey
    skipped: Dataset[pa.Table]  # Tables of id, source and reason.
    merged_labels: dict[str, list[str]] = field(default_factory=dict)
    separates_copies: bool = False

    def accounting(self) -> dict[str, Any]:
        """What became of the input's rows and labels, as `documents` in metrics.json holds it."""
        found = {"merged_labels": self.merged_labels, "separates_copies": self.separates_copies}
        return self.survey.accounting() | found


def load_documents(
    corpus: Corpus,
    test: Corpus | None = None,
    seed: int = 0,
    test_share: float = 0.0,
    max_unreadable: float = 0.01,
    labels: LabelSettings | None = None,
    sheets: Sequence[Corpus] = (),
    normalised: bool = True,
    few_labels: bool = False,
) -> Documents:
    """Documents to learn from, in cached blocks that also have COPY.

    `test_share` of the labelled rows is held out, unless `test` or a split column decides.
    `sheets` are the --relabel files. With `few_labels`, they may be of one class or all distinct.
    """
    labels, new_labels = labels or LabelSettings(), read_sheets(sheets)
    shared = None if new_labels is None else corpus.tables.cluster.share(new_labels)
    reader = TableReader(PageReader(seed, normalised), labels, shared)
    tables = corpus.tables.map(reader.read)
    if test:
        tables = tables.followed_by(test.tables.map(partial(reader.read, role=TEST)))
    survey = survey_of(tables.cache(), max_unreadable)
    if not survey.learned.rows:
        raise FeatBoostError("Every document is a test row. Some must be left to learn from.")
    if new_labels is not None:
        require_matched(new_labels, survey.relabelled)
    rows = 0 if few_labels or sheets else survey.labelled
    classes = find_classes(survey.labels, labels, rows, several=survey.most_labels > 1)
    require_unambiguous(survey.labels + survey.test_labels, labels)

    strata = np.argsort(np.argsort(classes.counts, kind="stable")).astype(np.int16)
    pieces = _with_labels(tables, classes.target, labels).map(
        partial(_with_strata, classes.target, strata)
    )
    notes = find_near_copies(pieces, survey.learned, survey.test)
    blocks = arrange(pieces, survey.learned, survey.test, classes.target, notes, _with_units)
    assert blocks is not None
    if not survey.skipped:
        tables.release()
    split = split_rows(blocks, 0.0 if test or survey.has_split else test_share, survey.has_groups)
    if not few_labels:
        _require_two(split.blocks.target)
    skipped = tables.map(lambda read: read.skipped)
    return Documents(
        split.blocks, reader.pages, survey, skipped, classes.merged, split.separates_copies
    )


def load_new_documents(corpus: Corpus, model: Model, max_unreadable: float) -> Documents:
    """Documents for a model to transform, read as its own were. They stay in their order."""
    labels = model.columns.get("labels") or LabelSettings()
    reader = TableReader(cast(PageReader, model.reader), labels)
    tables = corpus.tables.map(partial(reader.read, role=TEST))
    survey = survey_of(tables.cache(), max_unreadable)
    pieces = _with_labels(tables, model.target, labels)
    blocks = Blocks.in_order(pieces, [*survey.columns, LABEL], model.target)
    return Documents(blocks, reader.pages, survey, tables.map(lambda read: read.skipped))


def _require_two(target: Target) -> None:
    if len(target) == 1 and not target.several:
        raise FeatBoostError(
            f"All training rows have the single class {target.classes[0]!r}. "
            "At least two classes are needed."
        )


def _with_labels(
    tables: Dataset[ReadTable], target: Target, settings: LabelSettings
) -> Dataset[Block]:
    def encode(piece: Block) -> Iterator[Block]:
        texts = target.respell(piece[LABEL_TEXT]) if settings.merge_spellings else piece[LABEL_TEXT]
        if not target.several:  # Then an empty list is no label, and a longer one is no class.
            texts = pc.replace_substring(
                pc.if_else(pc.equal(texts, SEPARATOR), None, texts), SEPARATOR, ","
            )
        encoded = piece.with_columns({LABEL_TEXT: texts, LABEL: target.encode(texts)})
        for is_emptied, part in encoded.split(np.array(texts.is_null()) & (piece.role == TRAIN)):
            yield replace(part, role=UNLABELLED) if is_emptied else part

    return tables.flat_map(lambda read: (part for piece in read.pieces for part in encode(piece)))


def _with_strata(target: Target, by_class: np.ndarray, piece: Block) -> Block:
    if piece.role == TRAIN:
        return piece.with_columns({STRATUM: target.least(piece[LABEL], by_class, len(target))})
    stratum = TEST_STRATUM if piece.role == TEST else UNLABELLED_STRATUM
    return piece.with_columns({STRATUM: np.full(len(piece), stratum, np.int16)})


def _with_units(block: Block, notes: list[Block]) -> Block:
    columns = dict(with_copies(block, notes).columns)
    columns[UNIT] = np.where(columns.pop(GROUPED), columns[UNIT], columns[COPY])
    return Block(block.number, block.role, columns)
