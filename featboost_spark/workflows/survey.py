"""The first pass over a corpus: what it holds, and whether a run on it makes sense."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from featboost_spark.core.block import LABEL_TEXT, TEST, TRAIN, UNIT, Block
from featboost_spark.core.hashing import string_bytes
from featboost_spark.core.target import MAX_CLASSES
from featboost_spark.engine.arranging import Size
from featboost_spark.engine.dataset import Dataset
from featboost_spark.errors import FeatBoostError
from featboost_spark.validation.holdout import BINS, holdout_bins

EXAMPLES = 20
_NEARLY_ALL = 0.9


class ReadTable(NamedTuple):
    """One table of the corpus: its rows by role, and those that could not be read."""

    pieces: list[Block]
    skipped: pa.Table
    has_split: bool
    has_groups: bool


@dataclass(frozen=True)
class Survey:
    learned: Size = field(default_factory=Size)
    test: Size = field(default_factory=Size)
    empty: int = 0
    labels: Counter[str] = field(default_factory=Counter)  # Cut short past MAX_CLASSES.
    bins: dict[str, np.ndarray] = field(default_factory=dict)  # A label's rows by hold-out bin.
    skipped: Counter[str] = field(default_factory=Counter)
    skipped_examples: tuple[tuple[str, str], ...] = ()
    has_split: bool = False
    has_groups: bool = False
    columns: frozenset[str] = frozenset()

    def __add__(self, other: "Survey") -> "Survey":
        labels = list(self.bins | other.bins)[: MAX_CLASSES + 1]
        return Survey(
            self.learned + other.learned,
            self.test + other.test,
            self.empty + other.empty,
            Counter(dict((self.labels + other.labels).most_common(MAX_CLASSES + 1))),
            {label: self.bins.get(label, 0) + other.bins.get(label, 0) for label in labels},  # type: ignore[misc]
            self.skipped + other.skipped,
            tuple(sorted(self.skipped_examples + other.skipped_examples)[:EXAMPLES]),
            self.has_split or other.has_split,
            self.has_groups or other.has_groups,
            other.columns | self.columns,
        )

    @property
    def read(self) -> int:
        return self.learned.rows + self.test.rows

    def accounting(self) -> dict[str, Any]:
        examples = [{"source": source, "reason": why} for source, why in self.skipped_examples]
        skipped = {"skipped": dict(sorted(self.skipped.items())), "skipped_examples": examples}
        return {"read": self.read, **skipped, "empty": self.empty}

    def label_counts(self) -> tuple[pa.StringArray, np.ndarray]:
        """The sorted labels of the rows that may be trained on, and their counts by bin."""
        sampled = self.labels.total()
        if sampled >= EXAMPLES and len(self.labels) > _NEARLY_ALL * sampled:
            raise FeatBoostError(
                f"The label column is nearly all distinct ({len(self.labels):,} values "
                f"among {sampled:,} of its rows), like an id or a text. "
                "Name the classes with --label."
            )
        if len(self.labels) > MAX_CLASSES:
            raise FeatBoostError(
                f"The label column has over {MAX_CLASSES:,} classes, which is the limit. "
                "Merge the rare ones, or name another column with --label."
            )
        labels = sorted(self.bins)
        counts = np.array([self.bins[label] for label in labels], np.int64).reshape(-1, BINS)
        return pa.array(labels, pa.string()), counts


def survey_of(tables: Dataset[ReadTable], max_unreadable: float) -> Survey:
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


def _survey(read: ReadTable) -> Survey:
    skipped = read.skipped
    examples = skipped.sort_by("source").slice(0, EXAMPLES).to_pylist()
    survey = Survey(
        skipped=Counter(skipped["reason"].to_pylist()),
        skipped_examples=tuple((row["source"], row["reason"]) for row in examples),
        has_split=read.has_split,
        has_groups=read.has_groups,
    )
    return sum(map(_survey_piece, read.pieces), survey)


def _survey_piece(piece: Block) -> Survey:
    lengths = np.diff(string_bytes(piece["text"].field("text"))[1])
    size = Size(len(piece), int(lengths.sum()))
    found: dict[str, Any] = {"test" if piece.role == TEST else "learned": size}
    if piece.role == TRAIN:
        labels = piece[LABEL_TEXT].dictionary_encode()
        names = labels.dictionary[: MAX_CLASSES + 1].to_pylist()
        cells = labels.indices.to_numpy().astype(np.int64) * BINS + holdout_bins(piece[UNIT])
        flat = np.bincount(cells[cells < len(names) * BINS], minlength=len(names) * BINS)
        counts = flat.astype(np.int32).reshape(-1, BINS)
        found["bins"] = dict(zip(names, counts, strict=True))
        found["labels"] = Counter(dict(zip(names, counts.sum(axis=1).tolist(), strict=True)))
    return Survey(empty=int((lengths == 0).sum()), columns=frozenset(piece.columns), **found)
