"""Ids that occur more than once, and test texts that are also training texts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.block import HASH, ID, TEST, TRAIN, Block, stack
from featboost_spark.core.hashing import bucket, hash_strings
from featboost_spark.engine.blocks import Blocks
from featboost_spark.workflows.survey import EXAMPLES


def find_repeats(data: Blocks) -> dict[str, Any]:
    """The counts, and a few of the repeated ids, as `documents` in metrics.json holds them."""
    parts = data.dataset.partitions

    def ids(block: Block) -> Iterator[tuple[int, pa.Array]]:
        for part, rows in block.select(ID).split(bucket(hash_strings(block[ID]), parts)):
            yield part, rows[ID]

    def hashes(block: Block) -> Iterator[tuple[int, Block]]:
        return block.select(HASH).split(bucket(block[HASH], parts))

    def count_ids(group: tuple[int, list[pa.Array]]) -> tuple[int, list[str]]:
        distinct, copies = pc.value_counts(stack(group[1])).flatten()
        repeated = distinct.filter(pc.greater(copies, 1)).sort()
        return len(repeated), repeated[:EXAMPLES].to_pylist()

    def count_shared(group: tuple[int, list[Block]]) -> int:
        train, test = (
            stack([np.zeros(0, np.uint64), *(b[HASH] for b in group[1] if b.role == role)])
            for role in (TRAIN, TEST)
        )
        return int(np.isin(test, train).sum())

    counts, examples = zip(
        *data.dataset.flat_map(ids).group(parts).map(count_ids).collect(), strict=True
    )
    shared = data.dataset.flat_map(hashes).group(parts).map(count_shared).collect()
    return {
        "repeated_ids": sum(counts),
        "repeated_id_examples": sorted(id_ for some in examples for id_ in some)[:EXAMPLES],
        "test_texts_in_train": sum(shared),
    }
