"""What unlabelled rows offer: components, and rows with guessed labels."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.block import HASH, LABEL, TRAIN, UNLABELLED, Block
from featboost_spark.core.key_table import KeyTable
from featboost_spark.core.moments import Moments
from featboost_spark.core.step import Link
from featboost_spark.core.target import Target
from featboost_spark.engine.blocks import Blocks
from featboost_spark.stages.budget.plans import TERMS
from featboost_spark.stages.budget.steps import ScaledColumns, TermComponents
from featboost_spark.stages.pca.estimator import PrincipalComponents

_FREQUENT_TERMS = 20_000  # More add nothing to the components.
# Sizes and word pairs would spend components on style rather than on subjects.
_COMPONENT_KINDS = ("word", "prefix", "lead")
_FEW_LABELS, _FEW_IN_A_CLASS, _NEVER_FEW = 5000, 50, 20_000
_LEAST_UNLABELLED_SHARE = 0.1


def labels_are_few(labelled: int, unlabelled: int, target: Target) -> bool:
    """Whether the unlabelled rows may add anything. At these limits they add next to nothing."""
    if target.several:  # A guess at a whole set of labels is seldom right.
        return False
    most = min(max(_FEW_LABELS, _FEW_IN_A_CLASS * len(target)), _NEVER_FEW)
    return labelled <= most and unlabelled >= _LEAST_UNLABELLED_SHARE * labelled


class CommonTerms:
    """A sample's terms, in order of how many rows hold them."""

    def __init__(self, sample: Blocks, kinds: pa.ChunkedArray | None) -> None:
        def holders(block: Block) -> np.ndarray:
            rows = block[TERMS]
            return np.bincount(rows.indices[rows.data != 0], minlength=rows.shape[1])

        self._order = np.argsort(-sample.reduce(holders), kind="stable")
        self._kinds = kinds

    def first(self, count: int | None, kinds: tuple[str, ...] = ("word",)) -> ScaledColumns:
        """Of these kinds, or of any where the matrix has no such terms."""
        columns = self._order
        if self._kinds is not None:
            wanted = pc.is_in(self._kinds, pa.array(kinds)).to_numpy()[columns]
            columns = columns[wanted] if wanted.any() else columns
        return ScaledColumns(columns[:count], len(self._order), np.ones(len(columns[:count])))


def fit_components(
    sample: Blocks, common: CommonTerms, count: int, seed: int
) -> TermComponents | None:
    """Up to `count` components. None where that is 0, or the rows are all alike."""
    if not count:
        return None
    frequent = common.first(_FREQUENT_TERMS, _COMPONENT_KINDS)
    rows = sample.select(TERMS).apply(Link(frequent, (TERMS,), (TERMS,)))
    if not rows.reduce(lambda block: Moments.of(block[TERMS])).variances.any():
        return None
    stage = PrincipalComponents(components=count, passes=3, inputCol=TERMS, seed=seed)
    return TermComponents(frequent, stage.fit_blocks(rows).step)


def with_guesses(data: Blocks, hashes: np.ndarray, labels: np.ndarray) -> Blocks:
    """The unlabelled rows that have these hashes become training rows, with these labels."""
    shared = data.cluster.share((hashes, labels))

    def promoted(block: Block) -> list[Block]:
        if block.role != UNLABELLED:
            return [block]
        hashes, labels = shared.value
        table = KeyTable(hashes)
        found = table.find(block[HASH])
        guessed = block.take(found >= 0).columns | {LABEL: labels[table.firsts][found[found >= 0]]}
        return [Block(block.number, TRAIN, guessed)]

    return data.rewrite(promoted)
