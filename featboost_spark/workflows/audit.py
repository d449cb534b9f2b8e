"""`featboost audit`: every labelled row, with the likeliest wrong label first."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from featboost_spark.core.block import COPY, HASH, LABEL, LABEL_TEXT, TRAIN, UNIT, Block
from featboost_spark.core.model import FEATURES, PREDICTION, SCORES
from featboost_spark.core.progress import Progress
from featboost_spark.core.target import Target
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.session import open_cluster
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.results.feature_set import kept_fields, row_table
from featboost_spark.recipes.context import FitContext
from featboost_spark.recipes.label_free import label_free_features
from featboost_spark.recipes.settings import Recipe
from featboost_spark.stages.calibration.by_label import fit_label_steps
from featboost_spark.stages.calibration.held_out_fits import fit_calibration
from featboost_spark.stages.classifiers.estimator import classifier_for
from featboost_spark.stages.classifiers.steps import Classifier
from featboost_spark.validation.folds import Folds
from featboost_spark.validation.ranking import RANK, at_random, collect_lowest, sorted_by_rank
from featboost_spark.workflows.background import background_jobs
from featboost_spark.workflows.inputs import open_corpora
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.row_output import row_output
from featboost_spark.workflows.sheets import (
    SHEET_COLUMNS,
    is_first_of_its_id,
    load_for_sheet,
    sheet_fields,
    sheet_text,
)

_FOLDS = Folds(5, "audit")
_SHEET_TEXT = "_sheet_text"
_CALIBRATION_ROWS = 4000


def audit(request: Request, progress: Progress | None = None) -> dict[str, Any]:
    """Write the sheet. Returns `documents`, and the counts of `rows` and of `disputed` ones."""
    progress = progress or Progress()
    context = FitContext(request.seed, progress)
    with open_cluster(request.master) as cluster:
        (corpus,) = open_corpora(cluster, request, progress, [*SHEET_COLUMNS, "probability"])
        with row_output(cluster, request, "", progress) as write:
            documents = load_for_sheet(corpus, request, progress)
            if not documents.blocks.target:
                raise FeatBoostError(
                    "No row has a label, so there is nothing to audit. Name the labels with "
                    "--label, or pick rows to label with featboost suggest."
                )
            rows = documents.blocks.of(TRAIN)
            rows = rows.add(lambda block: {_SHEET_TEXT: sheet_text(block)}, [_SHEET_TEXT])
            rows = label_free_features(rows, request.recipe, context)
            with progress.stage("cross-validation"):
                ranked = _ranked(_scored_out_of_fold(rows, request.recipe, request.seed)).cache()
                disputed, count = ranked.reduce(partial(_count_disputed, rows.target))
            with progress.stage("write"):
                own = *sheet_fields(rows.target), ("probability", pa.float64())
                schema = pa.schema([*own, *kept_fields(corpus.schema)])
                table_of = partial(_sheet, target=rows.target)
                write(documents, sorted_by_rank(ranked), table_of, schema)
    accounting = documents.accounting() | documents.blocks.counts.rows
    return {"documents": accounting, "rows": int(count), "disputed": int(disputed)}


def _scored_out_of_fold(rows: Blocks, recipe: Recipe, seed: int) -> Blocks:
    """The rows with SCORES from a classifier that saw neither them nor their near copies."""
    sizes = rows.reduce(lambda block: np.bincount(_FOLDS.numbers(block), minlength=_FOLDS.count))
    folds = np.flatnonzero(sizes).tolist()
    if len(folds) < 2:
        raise FeatBoostError(
            "The labelled rows are too few, or all copies or all of one --group, so no row can be "
            "checked against others."
        )

    def fit_without(fold: int) -> Classifier:
        stage = classifier_for(recipe.classifier, recipe.training).setParams(seed=seed)
        return stage.fit_blocks(_FOLDS.split(rows.select(FEATURES, LABEL, UNIT), fold)).step

    with background_jobs() as background:
        fitted = dict(zip(folds, background.map(fit_without, folds), strict=True))
    shared, classes = rows.cluster.share(fitted), len(rows.target)

    def score(block: Block) -> dict[str, np.ndarray]:
        numbers, scores = _FOLDS.numbers(block), np.empty((len(block), classes))
        for fold in np.unique(numbers).tolist():
            scores[numbers == fold] = shared.value[fold].scores(block[FEATURES][numbers == fold])
        return {SCORES: scores}

    return rows.add(score, [SCORES]).drop(FEATURES)


def _ranked(scored: Blocks) -> Blocks:
    """With PREDICTION, and the calibrated probability of the row's own label or labels as RANK."""
    # One row for each set of near copies, or a much-copied mistake would flatten every probability.
    drawn = at_random(scored.select(HASH, COPY, SCORES, LABEL))
    sample, target = collect_lowest(drawn, _CALIBRATION_ROWS, COPY), scored.target
    thresholds, calibration = (
        fit_label_steps(sample[SCORES], sample[LABEL])
        if target.several
        else (None, fit_calibration(sample[SCORES], sample[LABEL]))
    )

    def rank(block: Block) -> Iterator[Block]:
        probabilities = calibration.apply(block[SCORES])
        own = target.chance_right(probabilities, block[LABEL])
        best = thresholds.apply(block[SCORES]) if thresholds else probabilities.argmax(axis=1)
        block = block.with_columns({RANK: own, PREDICTION: best}).take(own.argsort(kind="stable"))
        yield block.take(is_first_of_its_id(block))

    return scored.rewrite(rank).select(*sorted(scored.columns - {SCORES} | {RANK, PREDICTION}))


def _count_disputed(target: Target, block: Block) -> np.ndarray:
    """The rows whose suggestion is not their label, and all rows."""
    return np.array([(~target.is_right(block[LABEL], block[PREDICTION])).sum(), len(block)])


def _sheet(block: Block, target: Target) -> pa.Table:
    return row_table(
        block,
        text=block[_SHEET_TEXT],
        label=target.written(block[LABEL_TEXT]),
        suggestion=target.decode(block[PREDICTION]),
        probability=1 - block[RANK],
    )
