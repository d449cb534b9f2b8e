"""The paper's xi, tried by cross-validation within the training rows."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from featboost_spark.core.block import HASH, LABEL, LABEL_TEXT, TEST, Block
from featboost_spark.core.hashing import draw
from featboost_spark.core.model import CANDIDATES, PREDICTION, SCORES
from featboost_spark.core.target import Target
from featboost_spark.engine.blocks import Blocks
from featboost_spark.recipes.entity_cf.settings import EntityCfRecipe
from featboost_spark.stages.calibration.steps import above_zero
from featboost_spark.stages.candidates.estimator import CandidateFilling
from featboost_spark.stages.classifiers.estimator import classifier_for
from featboost_spark.stages.terms.estimator import EntityVectorizer
from featboost_spark.validation.folds import Folds

THRESHOLDS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7)
FOLDS = Folds(3)
MOST_ROWS = 20_000
_HIDDEN_SHARE = 0.25


def try_thresholds(
    phrases: Blocks,
    vectorizer: EntityVectorizer,
    recipe: EntityCfRecipe,
    seed: int,
    thresholds: Sequence[float] = THRESHOLDS,
) -> list[dict[str, float]]:
    """For each xi: validation `accuracy`; `mae` on hidden values; `purity`, the share of labelled
    candidates in the document's own class; and `candidates`, their mean number."""
    sample = phrases.without_test().sample(MOST_ROWS).compute()
    totals = np.zeros((len(thresholds), 7))
    for split in FOLDS.splits(sample):
        entities = vectorizer.fit_blocks(split).apply(split).drop("phrases").compute()
        totals += list(_try_in_fold(entities, recipe, seed, thresholds))
    sample.release()
    right, rows, error, hidden, alike, labelled, found = totals.T
    figures = {
        "threshold": np.array(thresholds),
        "accuracy": right / np.maximum(rows, 1),
        "mae": error / np.maximum(hidden, 1),
        "purity": alike / np.maximum(labelled, 1),
        "candidates": found / np.maximum(rows, 1),
    }
    return [{name: float(row[at]) for name, row in figures.items()} for at in range(len(totals))]


def best_threshold(trials: Sequence[dict[str, float]]) -> float:
    """The xi of the trial with the best accuracy."""
    return max(trials, key=lambda trial: trial["accuracy"])["threshold"]


def _try_in_fold(
    entities: Blocks, recipe: EntityCfRecipe, seed: int, thresholds: Sequence[float]
) -> Iterator[list[float]]:
    # With the label as the candidates' id, their lists show their purity.
    columns = {"inputCol": "entities", "outputCol": "features", "candidatesCol": "candidates"}
    filling = CandidateFilling(recipe.candidates, idCol=LABEL_TEXT, seed=seed, **columns)
    pool = filling.fit_blocks(entities)
    classifier = classifier_for(recipe.classifier, recipe.training).setParams(seed=seed)
    masked = entities.of(TEST).add(_hide_some, ["entities", "hidden"])
    for threshold in thresholds:
        model = pool.with_threshold(threshold)
        filled = model.apply(entities).compute()
        predicted = classifier.fit_blocks(filled).apply(filled.of(TEST))
        right, rows, alike, labelled, found = predicted.reduce(partial(_agreement, entities.target))
        error, hidden = model.apply(masked).reduce(_absolute_error)
        filled.release()
        yield [right, rows, error, hidden, alike, labelled, found]


def _hide_some(block: Block) -> dict[str, Any]:
    rows = block["entities"]
    cells = np.repeat(block[HASH], np.diff(rows.indptr)) + rows.indices.astype(np.uint64)
    hide = draw(cells, "hidden") < _HIDDEN_SHARE
    return {
        name: sparse.csr_matrix((rows.data * mask, rows.indices, rows.indptr), rows.shape)
        for name, mask in (("entities", ~hide), ("hidden", hide))
    }


def _absolute_error(block: Block) -> np.ndarray:
    hidden = block["hidden"].copy()
    mask = hidden != 0
    return np.array([abs(block["features"].multiply(mask) - hidden).sum(), mask.sum()])


def _agreement(target: Target, block: Block) -> np.ndarray:
    theirs = block[CANDIDATES].flatten().field("id")
    own = block[LABEL_TEXT].take(pc.list_parent_indices(block[CANDIDATES]))
    predictions = above_zero(block[SCORES]) if target.several else block[PREDICTION]
    right, alike = (
        target.is_right(block[LABEL], predictions).sum(),
        pc.equal(theirs, own).true_count,
    )
    return np.array([right, len(block), alike, len(theirs) - theirs.null_count, len(theirs)])
