"""What unlabelled rows offer: components, candidates, and labels guessed from both."""

from dataclasses import replace

import numpy as np
from pyspark import RDD

from featboost_spark.kernels.block import LABEL, TRAIN, UNLABELLED, Block
from featboost_spark.kernels.budget import ScaledColumns, TermComponents, unit_rows
from featboost_spark.kernels.moments import Moments
from featboost_spark.kernels.steps import Link
from featboost_spark.kernels.trials import COMPONENTS, SMOOTHED, TERMS
from featboost_spark.kernels.vectors import as_sparse
from featboost_spark.stages.base import apply_link
from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.candidates import CandidateFilling
from featboost_spark.stages.pca import PrincipalComponents

GUESS = "guessed_label"  # int32: a class for an unlabelled row, or -1.

_FREQUENT_TERMS = 20_000  # More add nothing to the components.
_CANDIDATES = 16


def most_common(sample: Blocks, count: int) -> ScaledColumns:
    """The terms that the most rows hold."""

    def holders(block: Block) -> np.ndarray:
        rows = as_sparse(block[TERMS])
        return np.bincount(rows.indices[rows.data != 0], minlength=rows.shape[1])

    documents = sample.reduce(holders)
    columns = np.argsort(-documents, kind="stable")[:count]
    return ScaledColumns(columns, len(documents), np.ones(len(columns)))


def fit_components(sample: Blocks, count: int, seed: int) -> TermComponents | None:
    """None where the rows are all alike."""
    frequent = most_common(sample, _FREQUENT_TERMS)
    rows = apply_link(Link(frequent, (TERMS,), (TERMS,)), sample.select(TERMS))
    if not rows.reduce(lambda block: Moments.of(block[TERMS])).variances.any():
        return None
    stage = PrincipalComponents(components=count, passes=3, inputCol=TERMS, seed=seed)
    return TermComponents(frequent, stage.fit_blocks(rows).step)


def smoothed(sample: Blocks, seed: int) -> tuple[Blocks, RDD]:
    """Adds SMOOTHED: each row's components plus its candidates'. Release the RDD afterwards."""
    model = CandidateFilling(
        inputCol=TERMS,
        valuesCol=COMPONENTS,
        outputCol=SMOOTHED,
        weight="cosine",
        count=_CANDIDATES,
        combine="add",
        search="pruned",
        excludeCopies=True,
        seed=seed,
    ).fit_blocks(sample)
    return model.apply(sample).add(lambda b: {SMOOTHED: unit_rows(b[SMOOTHED])}, []), model.pool


def with_guesses(data: Blocks) -> Blocks:
    """For a classifier: the unlabelled rows that have a guessed label become training rows."""
    if GUESS not in data.columns:
        return data

    def promoted(block: Block) -> Block:
        if block.role != UNLABELLED:
            return block
        guessed = block.take(block[GUESS] >= 0)
        return Block(block.number, TRAIN, guessed.columns | {LABEL: guessed[GUESS]})

    return replace(data, rdd=data.rdd.map(promoted).filter(len), known_census=None)  # type: ignore[arg-type]
