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
from featboost_spark.core.model import FAMILIARITY, PREDICTION, PROBABILITIES, SCORES
from featboost_spark.core.predictions import LEAST_FAMILIARITY
from featboost_spark.core.step import Link, Step
from featboost_spark.core.target import Target
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.stage import Stage
from featboost_spark.stages.calibration.by_label import fit_label_steps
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
_MOST_HELD_SCORES = 5_000_000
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


def score_held_out(splits: Iterable[Blocks], classifier: Stage, target: Target) -> Block:
    """HASH, LABEL and SCORES of held-out rows, from as many splits as give enough of them."""
    nothing = (
        np.zeros(0, np.uint64),
        target.encode(pa.array([], pa.string())),
        np.zeros((0, len(target))),
    )
    parts = [Block(0, TEST, dict(zip((HASH, LABEL, SCORES), nothing, strict=True)))]
    enough = enough_held_rows(target)
    for split in splits:
        held = split.of(TEST).sample(2 * enough, "held out")
        model = classifier.fit_blocks(split).setParams(rawPredictionCol=SCORES)
        parts.append(model.apply(held).collect(HASH, LABEL, SCORES))
        if sum(map(len, parts)) >= enough:
            break
    return stack_blocks(parts)


def enough_held_rows(target: Target) -> int:
    """Several labels need more, since each has a threshold of its own."""
    if not target.several:
        return _ENOUGH_HELD_ROWS
    return int(np.clip(_MOST_HELD_SCORES // len(target), _ENOUGH_HELD_ROWS, 5 * _ENOUGH_HELD_ROWS))


def calibrate(held: Block, documents: Blocks) -> dict[str, Any]:
    """`links` from SCORES and OPENING to PROBABILITIES and FAMILIARITY; `acceptance`; `findings`.

    With several labels, the links also give the PREDICTION. `held` is what `score_held_out`
    gives, and `documents` are all the rows, with their TEXT.
    """
    scores, labels, target = held[SCORES], held[LABEL], documents.target
    calibration: Step
    if target.several:
        thresholds, calibration = fit_label_steps(scores, labels)
        links = [Link(thresholds, (SCORES,), (PREDICTION,))]
        predictions, weights = thresholds.apply(scores), np.ones(len(held))
    else:
        class_counts = documents.counts.class_counts
        calibration, links = fit_calibration(scores, labels, class_counts), []
        predictions, weights = scores.argmax(axis=1), row_weights(labels, class_counts)
    familiarity, familiar = fit_familiarity(*_training_texts(documents, held[HASH]), scores)

    chances = target.chance_right(calibration.apply(scores), predictions)
    is_right, kept = target.is_right(labels, predictions), familiar >= LEAST_FAMILIARITY
    return {
        "links": [
            *links,
            Link(calibration, (SCORES,), (PROBABILITIES,)),
            Link(familiarity, (OPENING, SCORES), (FAMILIARITY,)),
        ],
        "acceptance": fit_acceptance(chances[kept], is_right[kept], weights[kept]),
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
