"""`featboost suggest`: the unlabelled rows whose labels would teach most."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.block import (
    HASH,
    KEY,
    TEXT,
    TRAIN,
    UNIT,
    UNLABELLED,
    Block,
    Column,
    stack,
)
from featboost_spark.core.hashing import string_bytes
from featboost_spark.core.model import PREDICTION, SCORES
from featboost_spark.core.progress import Progress
from featboost_spark.core.target import Target
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.session import open_cluster
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.results.feature_set import kept_fields, row_table
from featboost_spark.recipes.context import FitContext
from featboost_spark.recipes.label_free import DENSE, label_free_features
from featboost_spark.recipes.settings import Recipe
from featboost_spark.stages.calibration.steps import LabelThresholds
from featboost_spark.stages.classifiers.estimator import classifier_for
from featboost_spark.validation.coverage import representatives
from featboost_spark.validation.ranking import RANK, at_random, collect_lowest
from featboost_spark.workflows.inputs import open_corpora
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.row_output import row_output
from featboost_spark.workflows.sheets import SHEET_COLUMNS, load_for_sheet, sheet_fields, sheet_text

_SAMPLED_ROWS = 100_000  # Of each role. More would change the choice but not improve it.
_SHORTLIST_A_ROW = 20
_LEAST_RANDOM_SHORTLIST = 4000
_MOST_ON_THE_DRIVER = 20_000  # Rows of the shortlist, and as many labelled ones.


def suggest(request: Request, progress: Progress | None = None, *, count: int) -> dict[str, Any]:
    """Write a sheet of up to `count` rows, best first. Returns `documents` and the `rows` in it."""
    progress = progress or Progress()
    context = FitContext(request.seed, progress)
    with open_cluster(request.master) as cluster:
        (corpus,) = open_corpora(cluster, request, progress, SHEET_COLUMNS)
        with row_output(cluster, request, "", progress) as out:
            documents = load_for_sheet(corpus, request, progress, few_labels=True)
            rows = label_free_features(_sample(documents.blocks), request.recipe, context, True)
            with progress.stage("choose"):
                chosen = _choose(rows, count, request.recipe, context)
            with progress.stage("write"):
                schema = pa.schema([*sheet_fields(rows.target), *kept_fields(corpus.schema)])
                out.write_table(_sheet(documents.blocks, chosen, schema), documents)
    accounting = documents.accounting() | documents.blocks.counts.rows
    return {"documents": accounting, "rows": len(chosen)}


def _sample(documents: Blocks) -> Blocks:
    """A bounded sample of the rows that have any text."""
    filled = documents.where(lambda block: np.diff(string_bytes(block[TEXT].field("text"))[1]) > 0)
    if not filled.counts.rows[UNLABELLED]:
        raise FeatBoostError(
            "Every row with a text has a label, so there is nothing to suggest. If some label "
            "means none yet, name it with --unlabelled. To check the labels, use featboost audit."
        )
    return filled.sample(_SAMPLED_ROWS, only=TRAIN).sample(_SAMPLED_ROWS, only=UNLABELLED)


def _choose(rows: Blocks, count: int, recipe: Recipe, context: FitContext) -> Block:
    """The chosen rows' KEY and, given two classes or more, PREDICTION.

    A shortlist holds the rows that a classifier is least sure of or, without one, random ones.
    The chosen rows represent what the labelled rows leave of it.
    """
    size, class_counts = _SHORTLIST_A_ROW * count, rows.counts.class_counts
    unlabelled = rows.of(UNLABELLED)
    if np.count_nonzero(class_counts) > 1:
        stage = classifier_for(recipe.classifier, recipe.training)
        scored = context.fit("classifier", stage, rows).apply(unlabelled)
        ranked, predicted = scored.add(partial(_doubts, rows.target), [RANK]), [PREDICTION]
    else:
        size, ranked, predicted = max(size, _LEAST_RANDOM_SHORTLIST), at_random(unlabelled), []
    columns = (HASH, UNIT, KEY, RANK, DENSE, *predicted)
    shortlist = collect_lowest(ranked.select(*columns), min(size, _MOST_ON_THE_DRIVER), UNIT)

    known = shortlist[DENSE][:0]
    if class_counts.any():
        labelled = at_random(rows.of(TRAIN)).select(HASH, RANK, DENSE)
        known = collect_lowest(labelled, _MOST_ON_THE_DRIVER)[DENSE]
    # Rows that seem to be of a class with few labels count for more.
    labels_so_far = np.zeros(len(shortlist))
    if predicted:
        labels_so_far = rows.target.least(shortlist[PREDICTION], class_counts, 0)
    return shortlist.take(representatives(shortlist[DENSE], count, 1 / (labels_so_far + 1), known))


def _doubts(target: Target, block: Block) -> dict[str, Column]:
    """RANK, which is low where the scores are near to giving another prediction."""
    scores = block[SCORES]
    if target.several:
        # A row that no label claims is as much in doubt as one that a label half claims.
        ranks = np.minimum(abs(scores).min(axis=1), scores.max(axis=1).clip(0))
        guesses = LabelThresholds(np.zeros(len(target)), at_least_one=True).apply(scores)
        return {RANK: ranks, PREDICTION: guesses}
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    return {RANK: best - second}


def _sheet(documents: Blocks, chosen: Block, schema: pa.Schema) -> pa.Table:
    """The chosen rows' ids, texts and kept columns, in their order."""
    keys = chosen[KEY]

    def fetch(block: Block) -> list[pa.Table]:
        rows = block.take(np.isin(block[KEY], keys))
        return [row_table(rows, text=sheet_text(rows), **{KEY: rows[KEY]})]

    found = stack(documents.of(UNLABELLED).reduce(fetch))
    table = found.take(pc.index_in(keys, found[KEY].combine_chunks()))
    empty = pa.nulls(len(keys), documents.target.arrow_type)
    guesses = documents.target.decode(chosen[PREDICTION]) if PREDICTION in chosen.columns else empty
    table = table.drop_columns("label").append_column("label", empty)
    return table.append_column("suggestion", guesses).select(schema.names).cast(schema)
