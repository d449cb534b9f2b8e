"""The report's two passes: one picks rows by their features, and one fetches their text."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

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
from featboost_spark.core.model import CANDIDATES, FEATURES, PREDICTION, SCORES, Model
from featboost_spark.core.step import needed_links
from featboost_spark.core.vectors import as_sparse
from featboost_spark.engine.blocks import Blocks
from featboost_spark.report.evidence import EXCERPT
from featboost_spark.text.pages import as_pages

RANK = "_rank"  # The lowest are kept. An error's rank is its label's score less the prediction's.
MAPPED, EXAMPLES, ERRORS = "mapped", "examples", "errors"

_MOST = {MAPPED: 1000, EXAMPLES: 12, ERRORS: 10}
_LEAST_TEST_ROWS_MAPPED = 300
_SUMMED_ROWS = 100_000  # Shared equally among the listed classes.


class Picked(NamedTuple):
    rows: dict[str, Block]  # By purpose, where any row serves it.
    sums: sparse.csr_matrix  # [listed classes, features], over a sample of the training rows.
    counts: np.ndarray

    def merged(self, other: "Picked") -> "Picked":
        rows = self.rows | other.rows
        for purpose in self.rows.keys() & other.rows.keys():
            both = stack_blocks([self.rows[purpose], other.rows[purpose]])
            rows[purpose] = both.take(_lowest(both[RANK], both[HASH], _MOST[purpose]))
        return Picked(rows, self.sums + other.sums, self.counts + other.counts)


class Fetched(NamedTuple):
    texts: dict[int, str]  # By KEY, as are the columns that a row had before filling.
    own_columns: dict[int, np.ndarray]
    pool: dict[str, tuple[str | None, str] | None]  # An id's label and text; None if it repeats.

    def merged(self, other: "Fetched") -> "Fetched":
        pool = self.pool | other.pool | dict.fromkeys(self.pool.keys() & other.pool.keys())
        return Fetched(self.texts | other.texts, self.own_columns | other.own_columns, pool)


def maps_test_rows_only(data: Blocks) -> bool:
    """Rows that chose the features look better separated than new ones will."""
    return data.counts.rows[TEST] >= _LEAST_TEST_ROWS_MAPPED


def pick_rows(predicted: Blocks, listed_classes: np.ndarray) -> Picked:
    counts, test_only = predicted.counts, maps_test_rows_only(predicted)
    map_share = _MOST[MAPPED] / (counts.rows[TEST] if test_only else predicted.count())
    example_role = next(role for role in (TEST, UNLABELLED, TRAIN) if counts.rows[role])
    a_class = _SUMMED_ROWS / max(len(listed_classes), 1)
    places, shares = np.zeros(len(predicted.target), np.int64), np.zeros(len(predicted.target))
    places[listed_classes] = np.arange(len(listed_classes))
    shares[listed_classes] = a_class / np.maximum(counts.class_counts[listed_classes], 1)
    shown = (ID, KEY, LABEL_TEXT, FEATURES, PREDICTION, CANDIDATES)

    def pick(block: Block) -> Picked:
        drawn, rows = draw(block[HASH], "report"), {}

        def offer(purpose: str, ranks: np.ndarray, fit: np.ndarray, *columns: str) -> None:
            if len(among := np.flatnonzero(fit)):
                best = among[_lowest(ranks[among], block[HASH][among], _MOST[purpose])]
                present = block.select(HASH, *block.columns.keys() & columns)
                rows[purpose] = present.with_columns({RANK: ranks}).take(best)

        if block.role == TEST or not test_only:
            offer(MAPPED, drawn, drawn < map_share, LABEL, FEATURES)
        if block.role == example_role:
            offer(EXAMPLES, drawn, np.ones(len(block), bool), *shown)
        if block.role == TEST and PREDICTION in block.columns:
            scores, labels = block[SCORES], block[LABEL]
            behind = scores[np.arange(len(block)), labels] - scores.max(axis=1)
            offer(ERRORS, behind, (labels >= 0) & (labels != block[PREDICTION]), *shown)

        sampled = np.zeros(0, np.int64)
        if block.role == TRAIN:
            sampled = np.flatnonzero(drawn < shares[block[LABEL]])
        classes = places[block[LABEL][sampled]]
        members = sparse.csr_matrix(
            (np.ones(len(sampled), block[FEATURES].dtype), (classes, sampled)),
            (len(listed_classes), len(block)),
        )
        counts = np.bincount(classes, minlength=len(listed_classes))
        return Picked(rows, as_sparse(members @ block[FEATURES]), counts)

    return predicted.reduce(pick, Picked.merged)


def _lowest(ranks: np.ndarray, hashes: np.ndarray, count: int) -> np.ndarray:
    """The rows of lowest rank, with one copy of each text."""
    order = np.lexsort((hashes, ranks))
    return order[np.sort(np.unique(hashes[order], return_index=True)[1])[:count]]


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
            fetched.texts[key] = _excerpt(texts, row)
            if unfilled:
                own = shared.value.compute(texts.take([row]), [unfilled])[unfilled]
                fetched.own_columns[key] = own.nonzero()[1]
        if block.role != TEST and len(wanted_ids):
            found = np.asarray(pc.index_in(block[ID], wanted_ids).fill_null(-1))
            ids = np.unique(found, return_index=True, return_counts=True)
            for place, row, copies in np.transpose(ids)[ids[0] >= 0].tolist():
                known = block[LABEL_TEXT][row].as_py(), _excerpt(texts, row)
                fetched.pool[candidate_ids[place]] = known if copies == 1 else None
        return fetched

    fetched = documents.reduce(fetch, Fetched.merged)
    shared.release()
    return fetched


def _excerpt(pages: pa.StructArray, row: int) -> str:
    """A little more than is shown, so that the page can tell that the text goes on."""
    text = pages.field("text")[row].as_py() or ""
    return " ".join(text.split(maxsplit=EXCERPT)[:EXCERPT])[: EXCERPT + 2]
