"""The size of a corpus, and the bounded sample that chooses its features."""

from collections.abc import Callable
from typing import Any

import numpy as np

from featboost_spark.core.block import HASH, LABEL, TEXT, TRAIN, UNLABELLED, Block
from featboost_spark.core.hashing import distinct, draw, hash_strings, string_bytes
from featboost_spark.engine.blocks import Blocks
from featboost_spark.recipes.auto.settings import AutoSettings
from featboost_spark.text.pages import as_pages
from featboost_spark.text.words import split_words

_MOST_WORDS = 200_000


def measure(data: Blocks) -> dict[str, Any]:
    """`text_bytes` by role, and `distinct_words`, counted as scikit-learn does up to a limit."""

    def of_block(block: Block) -> tuple[np.ndarray, np.ndarray]:
        texts = as_pages(block[TEXT]).field("text")
        words = np.sort(hash_strings(split_words(texts).values.dictionary))[:_MOST_WORDS]
        size = int(np.ptp(string_bytes(texts)[1]))
        return words, np.array([size, 0] if block.role == TRAIN else [0, size])

    words, sizes = data.reduce(
        of_block, lambda a, b: (distinct(np.append(a[0], b[0]))[:_MOST_WORDS], a[1] + b[1])
    )
    text_bytes = dict(zip((TRAIN, UNLABELLED), sizes.tolist(), strict=True))
    return {"distinct_words": len(words), "text_bytes": text_bytes}


def sampler(
    data: Blocks, text_bytes: dict[str, int], settings: AutoSettings, most_unlabelled: float
) -> Callable[[Block], np.ndarray] | None:
    """The mask of a block's sampled rows, or None if all are. A small class keeps more than its
    share."""
    rows, class_counts = data.counts.rows, data.counts.class_counts

    def share(role: str, most_rows: float, most_bytes: float) -> float:
        return min(most_rows / max(rows[role], 1), most_bytes / max(text_bytes[role], 1), 1)

    labelled = share(TRAIN, settings.sample_rows, settings.sample_bytes)
    unlabelled = share(UNLABELLED, most_unlabelled, settings.sample_bytes / 2)
    if labelled == unlabelled == 1:
        return None
    least = labelled * rows[TRAIN] / (4 * max(len(data.target), 1))
    by_class = np.maximum(labelled, least / np.maximum(class_counts, 1))

    target = data.target

    def drawn(block: Block) -> np.ndarray:
        # A row with several labels follows its rarest.
        shares = (
            -target.least(block[LABEL], -by_class, -labelled) if block.role == TRAIN else unlabelled
        )
        return draw(block[HASH], "sample") < shares

    return drawn
