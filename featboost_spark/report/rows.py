"""The report's two passes: one picks rows by their features, and one fetches their text."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.special import expit

from featboost_spark.core.block import (
    HASH,
    ID,
    KEY,
    LABEL,
    LABEL_TEXT,
    TEST,
    TRAIN,
    UNLABELLED,
    Block,
    stack_blocks,
)
from featboost_spark.core.hashing import draw
from featboost_spark.core.model import (
    CANDIDATES,
    FEATURES,
    PREDICTION,
    PROBABILITIES,
    SCORES,
    Model,
)
from featboost_spark.core.step import needed_links
from featboost_spark.core.target import Target
from featboost_spark.core.vectors import as_sparse
from featboost_spark.engine.blocks import Blocks
from featboost_spark.report.evidence import EXCERPT
from featboost_spark.report.wording import label_list
from featboost_spark.text.pages import as_pages
from featboost_spark.validation.ranking import RANK, lowest_rows

MAPPED, EXAMPLES, ERRORS, UNFAMILIAR = "mapped", "examples", "errors", "unfamiliar"
SHOWN = (ID, KEY, LABEL_TEXT, FEATURES, PREDICTION, SCORES, PROBABILITIES, CANDIDATES)

_MOST = {MAPPED: 1000, EXAMPLES: 12, ERRORS: 10, UNFAMILIAR: 6}
_PLACE = "_place"
_LEAST_TEST_ROWS_MAPPED = 300
_SUMMED_ROWS = 100_000  # Shared equally among the listed classes.


class Picked(NamedTuple):
    """What the first pass finds in some blocks."""

    rows: dict[str, Block]  # By purpose, where any row serves it.
    sums: sparse.csr_matrix  # [listed classes, features], over a sample of the training rows.
    counts: np.ndarray

    def merged(self, other: "Picked") -> "Picked":
        """What it finds in both sets of blocks."""
        rows = merged_rows(self.rows, other.rows)
        return Picked(rows, self.sums + other.sums, self.counts + other.counts)


def offered_rows(
    block: Block, purpose: str, ranks: np.ndarray, fit: np.ndarray, columns: Iterable[str]
) -> dict[str, Block]:
    """Under `purpose`, the rows of lowest rank among the `fit` ones, with those of these columns
    that the block has. Empty if no row is fit."""
    if not fit.any():
        return {}
    places = block.select(HASH).with_columns({RANK: ranks, _PLACE: np.arange(len(block))})
    best = lowest_rows(places.take(fit), _MOST[purpose])[_PLACE]
    shown = block.select(HASH, *sorted(block.columns.keys() & set(columns)))
    return {purpose: shown.with_columns({RANK: ranks}).take(best)}


def offered_errors(block: Block, target: Target, columns: Iterable[str]) -> dict[str, Block]:
    """`offered_rows` for the errors in which the prediction's score leads the label's most.

    With several labels, they are the wrong sets that seemed likeliest.
    """
    scores, labels = block[SCORES], block[LABEL]
    if target.several:
        chances = block[PROBABILITIES] if PROBABILITIES in block.columns else expit(scores)
        behind = -target.chance_right(chances, block[PREDICTION])
    else:
        behind = scores[np.arange(len(block)), labels] - scores.max(axis=1)
    is_known = target.is_known(labels) & np.array(block[LABEL_TEXT].is_valid())
    is_wrong = is_known & ~target.is_right(labels, block[PREDICTION])
    return offered_rows(block, ERRORS, behind, is_wrong, columns)


def merged_rows(left: dict[str, Block], right: dict[str, Block]) -> dict[str, Block]:
    """For each purpose, the rows of lowest rank among both offers."""
    rows = left | right
    for purpose in left.keys() & right.keys():
        rows[purpose] = lowest_rows(stack_blocks([left[purpose], right[purpose]]), _MOST[purpose])
    return rows


class Fetched(NamedTuple):
    """What the second pass finds in some blocks."""

    texts: dict[int, str]  # By KEY, as are the columns that a row had before filling.
    own_columns: dict[int, np.ndarray]
    pool: dict[str, tuple[str | None, str] | None]  # An id's label and text; None if it repeats.

    def merged(self, other: "Fetched") -> "Fetched":
        """What it finds in both sets of blocks."""
        pool = self.pool | other.pool | dict.fromkeys(self.pool.keys() & other.pool.keys())
        return Fetched(self.texts | other.texts, self.own_columns | other.own_columns, pool)


def maps_test_rows_only(data: Blocks) -> bool:
    """Rows that chose the features look better separated than new ones will."""
    return data.counts.rows[TEST] >= _LEAST_TEST_ROWS_MAPPED


def pick_rows(predicted: Blocks, listed_classes: np.ndarray) -> Picked:
    """The rows to map and to quote, and the feature sums of the listed classes, in one pass."""
    target, counts, test_only = predicted.target, predicted.counts, maps_test_rows_only(predicted)
    map_share = _MOST[MAPPED] / (counts.rows[TEST] if test_only else predicted.count())
    example_role = next(role for role in (TEST, UNLABELLED, TRAIN) if counts.rows[role])
    a_class = _SUMMED_ROWS / max(len(listed_classes), 1)
    places, shares = np.zeros(len(predicted.target), np.int64), np.zeros(len(predicted.target))
    places[listed_classes] = np.arange(len(listed_classes))
    shares[listed_classes] = a_class / np.maximum(counts.class_counts[listed_classes], 1)

    def pick(block: Block) -> Picked:
        drawn = draw(block[HASH], "report")
        rows: dict[str, Block] = {}
        if block.role == TEST or not test_only:
            rows |= offered_rows(
                block, MAPPED, drawn, drawn < map_share, (ID, KEY, LABEL, FEATURES)
            )
        if block.role == example_role:
            rows |= offered_rows(block, EXAMPLES, drawn, np.ones(len(block), bool), SHOWN)
        if block.role == TEST and PREDICTION in block.columns:
            rows |= offered_errors(block, target, SHOWN)

        sampled = classes = np.zeros(0, np.int64)
        if block.role == TRAIN:
            cells = target.indicators(block[LABEL]).tocoo()
            is_drawn = drawn[cells.row] < shares[cells.col]
            sampled, classes = cells.row[is_drawn], places[cells.col[is_drawn]]
        members = sparse.csr_matrix(
            (np.ones(len(sampled), block[FEATURES].dtype), (classes, sampled)),
            (len(listed_classes), len(block)),
        )
        counts = np.bincount(classes, minlength=len(listed_classes))
        return Picked(rows, as_sparse(members @ block[FEATURES]), counts)

    return predicted.reduce(pick, Picked.merged)


def fetch_texts(
    documents: Blocks, steps: Model, keys: list[int], candidate_ids: list[str]
) -> Fetched:
    """Excerpts of these rows and candidates. Tasks redo the steps before filling on the rows."""
    fillings = (steps.links[place] for place in steps.fillings)
    unfilled = next((link.inputs[0] for link in fillings if FEATURES in link.outputs), "")
    before = replace(steps, links=needed_links(steps.links, [unfilled]))
    shared = documents.cluster.share(before)
    wanted_ids = pa.array(candidate_ids, pa.string())

    def fetch(block: Block) -> Fetched:
        fetched, texts = Fetched({}, {}, {}), as_pages(block["text"])
        for row in np.flatnonzero(np.isin(block[KEY], keys)).tolist():
            key = int(block[KEY][row])
            fetched.texts[key] = excerpt_of(texts, row)
            if unfilled:
                own = shared.value.compute(texts.take([row]), [unfilled])[unfilled]
                fetched.own_columns[key] = own.nonzero()[1]
        if block.role != TEST and len(wanted_ids):
            found = np.asarray(pc.index_in(block[ID], wanted_ids).fill_null(-1))
            ids = np.unique(found, return_index=True, return_counts=True)
            for place, row, copies in np.transpose(ids)[ids[0] >= 0].tolist():
                known = label_list(block[LABEL_TEXT][row].as_py()), excerpt_of(texts, row)
                fetched.pool[candidate_ids[place]] = known if copies == 1 else None
        return fetched

    fetched = documents.reduce(fetch, Fetched.merged)
    shared.release()
    return fetched


def excerpt_of(pages: pa.StructArray, row: int) -> str:
    """A little more than is shown, so that the page can tell that the text goes on."""
    text = pages.field("text")[row].as_py() or ""
    return " ".join(text.split(maxsplit=EXCERPT)[:EXCERPT])[: EXCERPT + 2]
