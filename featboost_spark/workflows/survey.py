"""The first pass over a corpus: what it holds, and how much of it could be read."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.block import LABEL_TEXT, TEST, TEXT, TRAIN, Block
from featboost_spark.core.hashing import string_bytes
from featboost_spark.core.target import MAX_CLASSES, count_names, split_labels
from featboost_spark.engine.arranging import Size
from featboost_spark.engine.dataset import Dataset
from featboost_spark.errors import FeatBoostError

EXAMPLES = 20
_MOST_SPELLINGS = 4 * MAX_CLASSES


class ReadTable(NamedTuple):
    """One table of the corpus: its rows by role, and those that could not be read."""

    pieces: list[Block]
    skipped: pa.Table
    has_split: bool
    has_groups: bool
    missing_labels: Counter[str]  # The spellings that were taken to mean no label.
    relabelled: frozenset[tuple[str, int]]  # The id and text hash of rows that got a new label.


@dataclass(frozen=True)
class Survey:
    """Totals over some tables. Surveys add up."""

    learned: Size = field(default_factory=Size)  # Training and unlabelled rows.
    test: Size = field(default_factory=Size)
    empty: int = 0
    labels: Counter[str] = field(default_factory=Counter)  # Cut short far past MAX_CLASSES.
    test_labels: Counter[str] = field(default_factory=Counter)
    labelled: int = 0  # Training rows.
    most_labels: int = 0  # Of one training row.
    missing_labels: Counter[str] = field(default_factory=Counter)
    relabelled: frozenset[tuple[str, int]] = frozenset()
    skipped: Counter[str] = field(default_factory=Counter)
    skipped_examples: tuple[tuple[str, str], ...] = ()
    has_split: bool = False
    has_groups: bool = False
    columns: frozenset[str] = frozenset()

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.learned + other.learned,
            self.test + other.test,
            self.empty + other.empty,
            _commonest(self.labels + other.labels),
            _commonest(self.test_labels + other.test_labels),
            self.labelled + other.labelled,
            max(self.most_labels, other.most_labels),
            self.missing_labels + other.missing_labels,
            self.relabelled | other.relabelled,
            self.skipped + other.skipped,
            tuple(sorted(self.skipped_examples + other.skipped_examples)[:EXAMPLES]),
            self.has_split or other.has_split,
            self.has_groups or other.has_groups,
            other.columns | self.columns,
        )

    @property
    def read(self) -> int:
        """The rows that could be read."""
        return self.learned.rows + self.test.rows

    def accounting(self) -> dict[str, Any]:
        """What became of the input's rows, as `documents` in metrics.json holds it."""
        return {
            "read": self.read,
            "skipped": dict(sorted(self.skipped.items())),
            "skipped_examples": [
                {"source": at, "reason": why} for at, why in self.skipped_examples
            ],
            "empty": self.empty,
            "missing_labels": dict(sorted(self.missing_labels.items())),
            "relabelled": len(self.relabelled),
        }


def survey_of(tables: Dataset[ReadTable], max_unreadable: float) -> Survey:
    """The total. An empty corpus, or one with too many unreadable rows, is refused."""

    def survey_partition(partition: int, arrivals: Iterable[ReadTable]) -> list[tuple[int, Survey]]:
        return [(partition, sum(map(_survey, arrivals), Survey()))]

    survey = tables.map_partitions(survey_partition).reduce(Survey.__add__) or Survey()
    skipped = survey.skipped.total()
    if skipped > max_unreadable * (survey.read + skipped):
        source, reason = survey.skipped_examples[0]
        raise FeatBoostError(
            f"{skipped:,} of {survey.read + skipped:,} rows are unreadable, over the "
            f"{100 * max_unreadable:g}% allowed; one is {source} ({reason}). "
            "Mend them, or allow more with --set max_unreadable=SHARE."
        )
    if not survey.read:
        raise FeatBoostError("The corpus is empty: it holds no documents.")
    return survey


def _commonest(labels: Counter[str]) -> Counter[str]:
    return Counter(dict(labels.most_common(_MOST_SPELLINGS)))


def _survey(read: ReadTable) -> Survey:
    examples = read.skipped.sort_by("source").slice(0, EXAMPLES).to_pylist()
    survey = Survey(
        missing_labels=read.missing_labels,
        relabelled=read.relabelled,
        skipped=count_names(read.skipped["reason"]),
        skipped_examples=tuple((row["source"], row["reason"]) for row in examples),
        has_split=read.has_split,
        has_groups=read.has_groups,
    )
    return sum(map(_survey_piece, read.pieces), survey)


def _survey_piece(piece: Block) -> Survey:
    lengths = np.diff(string_bytes(piece[TEXT].field("text"))[1])
    size = Size(len(piece), int(lengths.sum()))
    found: dict[str, Any] = {"test" if piece.role == TEST else "learned": size}
    names = split_labels(piece[LABEL_TEXT])
    if piece.role == TEST:
        found["test_labels"] = count_names(names.flatten())
    elif piece.role == TRAIN:
        most = pc.max(pc.list_value_length(names)).as_py()
        found |= {
            "labels": count_names(names.flatten()),
            "labelled": len(piece),
            "most_labels": most,
        }
    return Survey(empty=int((lengths == 0).sum()), columns=frozenset(piece.columns), **found)
