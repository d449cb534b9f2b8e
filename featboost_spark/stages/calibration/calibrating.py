"""Held-out scores of a classifier on Spark, and the steps that are fitted to them."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from featboost_spark.core.block import (
    COPY,
    HASH,
    LABEL,
    TEST,
    TEXT,
    TRAIN,
    Block,
    Column,
    stack_blocks,
)
from featboost_spark.core.hashing import draw
from featboost_spark.core.model import FAMILIARITY, PROBABILITIES, SCORES
from featboost_spark.core.predictions import LEAST_FAMILIARITY
from featboost_spark.core.step import Link
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.stage import Stage
from featboost_spark.stages.calibration.held_out_fits import (
    fit_acceptance,
    fit_calibration,
    fit_familiarity,
    row_weights,
)
from featboost_spark.stages.calibration.steps import OPENING, Opening
from featboost_spark.validation.folds import Folds

FOLDS = Folds(5)
OPENING_LINK = Link(Opening(), (TEXT,), (OPENING,))

_ENOUGH_HELD_ROWS = 4000
_MOST_TRAINING_ROWS = 100_000
_WORD_SAMPLE_ROWS = 20_000


def with_openings(documents: Blocks) -> Blocks:
    """The blocks with OPENING, which outlasts the text, for the rows that will be predicted."""

    def opening(block: Block) -> dict[str, Column]:
        if block.role == TRAIN:
            return {OPENING: pa.nulls(len(block), pa.string())}
        return OPENING_LINK.apply(block.columns)

    return documents.add(opening, [OPENING])


def validation_splits(data: Blocks, folds: Folds = FOLDS) -> Iterator[Blocks]:
    """The folds of a bounded sample of the rows."""
    return folds.splits(data.without_test().sample(_MOST_TRAINING_ROWS, "calibration", only=TRAIN))


def score_held_out(splits: Iterable[Blocks], classifier: Stage, classes: int) -> Block:
    """HASH, LABEL and SCORES of held-out rows, from as many splits as give enough of them."""
    nothing = np.zeros(0, np.uint64), np.zeros(0, np.int32), np.zeros((0, classes))
    parts = [Block(0, TEST, dict(zip((HASH, LABEL, SCORES), nothing, strict=True)))]
    for split in splits:
        held = split.of(TEST).sample(2 * _ENOUGH_HELD_ROWS, "held out")
        model = classifier.fit_blocks(split).setParams(rawPredictionCol=SCORES)
        parts.append(model.apply(held).collect(HASH, LABEL, SCORES))
        if sum(map(len, parts)) >= _ENOUGH_HELD_ROWS:
            break
    return stack_blocks(parts)


def calibrate(held: Block, documents: Blocks) -> dict[str, Any]:
    """`links` from SCORES and OPENING to PROBABILITIES and FAMILIARITY; `acceptance`; `findings`.

    `held` is what `score_held_out` gives, and `documents` are all the rows, with their TEXT.
    """
    scores, labels, class_counts = held[SCORES], held[LABEL], documents.counts.class_counts
    calibration = fit_calibration(scores, labels, class_counts)
    texts, places = _training_texts(documents, held[HASH])
    familiarity, familiar = fit_familiarity(texts, places, scores)

    predictions = scores.argmax(axis=1)
    chances = calibration.apply(scores)[np.arange(len(held)), predictions]
    kept, weights = familiar >= LEAST_FAMILIARITY, row_weights(labels, class_counts)
    return {
        "links": [
            Link(calibration, (SCORES,), (PROBABILITIES,)),
            Link(familiarity, (OPENING, SCORES), (FAMILIARITY,)),
        ],
        "acceptance": fit_acceptance(chances[kept], (predictions == labels)[kept], weights[kept]),
        "findings": {"held_out_rows": len(held)},
    }


def _training_texts(documents: Blocks, hashes: np.ndarray) -> tuple[pa.StringArray, np.ndarray]:
    """The openings of a sample of texts, one from each set of near copies, that holds these rows.

    Also returns the place in the sample of each row's text.
    """
    learned = documents.without_test()
    share, wanted = _WORD_SAMPLE_ROWS / learned.count(), np.unique(hashes)

    def openings(block: Block) -> list[Block]:
        drawn = (draw(block[COPY], "familiarity") < share) | np.isin(block[HASH], wanted)
        rows = block.select(HASH, COPY).with_columns(OPENING_LINK.apply(block.columns)).take(drawn)
        return [rows.take(np.unique(rows[HASH], return_index=True)[1])]

    sample = stack_blocks(learned.reduce(openings))
    _, firsts, sets = np.unique(sample[COPY], return_index=True, return_inverse=True)
    order = np.argsort(sample[HASH])
    return sample[OPENING].take(firsts), sets[order[sample[HASH][order].searchsorted(hashes)]]
