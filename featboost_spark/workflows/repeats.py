"""Ids that occur more than once, and near copies, above all those between training and test."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.block import (
    COPY,
    HASH,
    ID,
    LABEL,
    LABEL_TEXT,
    TEST,
    TRAIN,
    Block,
    stack,
    stack_blocks,
)
from featboost_spark.core.hashing import bucket, distinct, hash_strings
from featboost_spark.core.model import PREDICTION
from featboost_spark.engine.blocks import Blocks, add_each
from featboost_spark.validation.scoring import Tally, score_tally
from featboost_spark.workflows.survey import EXAMPLES


def count_repeated_ids(data: Blocks) -> dict[str, Any]:
    """Their number and a few of them, as `documents` in metrics.json holds them."""
    parts = data.dataset.partitions

    def scatter(block: Block) -> Iterator[tuple[int, pa.Array]]:
        for part, rows in block.select(ID).split(bucket(hash_strings(block[ID]), parts)):
            yield part, rows[ID]

    def count(group: tuple[int, list[pa.Array]]) -> tuple[int, list[str]]:
        ids, copies = pc.value_counts(stack(group[1])).flatten()
        repeated = ids.filter(pc.greater(copies, 1)).sort()
        return len(repeated), repeated[:EXAMPLES].to_pylist()

    counted = data.dataset.flat_map(scatter).group(parts).map(count).collect()
    return {
        "repeated_ids": sum(ids for ids, _ in counted),
        "repeated_id_examples": sorted(name for _, some in counted for name in some)[:EXAMPLES],
    }


def count_copies(predicted: Blocks) -> tuple[dict[str, int], dict[str, Any] | None]:
    """Counts of near copies for metrics.json, and the scores without the test rows among them.

    The scores are None unless some test rows have a near copy in training, and others have none.
    """
    parts, target = predicted.dataset.partitions, predicted.target

    def scatter(block: Block) -> Iterator[tuple[int, Block]]:
        scored = (
            [LABEL, LABEL_TEXT, PREDICTION]
            if block.role == TEST and PREDICTION in block.columns
            else []
        )
        return block.select(COPY, HASH, *scored).split(bucket(block[COPY], parts))

    def count(group: tuple[int, list[Block]]) -> tuple[int, tuple[Counter[str], Tally]]:
        part, blocks = group

        def of_training(name: str) -> np.ndarray:
            return stack([np.zeros(0, np.uint64), *(b[name] for b in blocks if b.role == TRAIN)])

        sets = stack([block[COPY] for block in blocks])
        counts, tally = Counter(near_copies=len(sets) - len(distinct(sets))), Tally()
        if tests := [block for block in blocks if block.role == TEST]:
            test = stack_blocks(tests)
            copied = np.isin(test[COPY], of_training(COPY))
            counts["test_near_copies"] = int(copied.sum())
            counts["test_texts_in_train"] = int(np.isin(test[HASH], of_training(HASH)).sum())
            tally = Tally.of(target, test.take(~copied)) if PREDICTION in test.columns else tally
        return part, (counts, tally)

    counted = predicted.dataset.flat_map(scatter).group(parts).map(count)
    counts, tally = cast(Any, counted.reduce(add_each))
    named = {
        name: counts[name] for name in ("near_copies", "test_near_copies", "test_texts_in_train")
    }
    scores = score_tally(tally, target) if counts["test_near_copies"] else {}
    kept = ("accuracy", "accuracy_interval", "macro_f1", "micro_f1", "scored_rows")
    return named, {name: scores[name] for name in kept} if scores else None
