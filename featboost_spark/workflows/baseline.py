"""What a run is compared with: TF-IDF and a linear SVM, as a user of that script would run it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.block import TEST, TEXT, TRAIN, Block
from featboost_spark.core.model import FEATURES
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.dataset import Dataset
from featboost_spark.errors import FeatBoostError
from featboost_spark.recipes.context import FitContext
from featboost_spark.recipes.loading import load_recipe
from featboost_spark.validation.paired import (
    headline_scores,
    joint_counts,
    paired_test,
    predictions_by_block,
)
from featboost_spark.validation.scoring import score_test_rows
from featboost_spark.workflows.fitting import fit_recipe

BASELINE_ROWS = 100_000

_PLAIN = {"terms.dtype": "float32", "calibrate": False}
_BY_CHARACTERS = {
    "tokens.style": "rich",
    "terms.ngram_range": [1, 2],
    "terms.min_df": 2,
    "terms.sublinear_tf": True,
}
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


@dataclass(frozen=True)
class Baseline:
    """The baseline's figures and, where it could be scored, its `predictions_by_block`."""

    figures: dict[str, Any]
    predictions: Dataset[tuple[int, pa.Table]] | None = None

    def compared_with(self, predicted: Blocks, seed: int) -> dict[str, Any]:
        """`baseline` in metrics.json. `paired` is how far these predictions are ahead of it."""
        if self.predictions is None:
            return self.figures
        counts = joint_counts(predictions_by_block(predicted), self.predictions)
        return self.figures | {"paired": paired_test(counts, seed, predicted.target.several)}


def score_baseline(documents: Blocks, seed: int) -> Baseline:
    """Plain TF-IDF and a linear SVM on the same split, from at most BASELINE_ROWS training rows."""
    by_characters = _lacks_spaces(documents.of(TRAIN))
    recipe = load_recipe("tf-idf", _PLAIN | (_BY_CHARACTERS if by_characters else {}))
    with documents.of(TRAIN, TEST).sample(BASELINE_ROWS, only=TRAIN).scoped() as labelled:
        try:
            fit = fit_recipe(labelled, recipe, FitContext(seed))
            scores = score_test_rows(fit.rows)
        except FeatBoostError as error:  # Such as text without one word of two letters.
            return Baseline({"unavailable": str(error)})
        figures = {
            FEATURES: fit.findings["vocabulary"]["kept"],
            "terms": "characters and their pairs" if by_characters else "words",
            "training_rows": labelled.counts.rows[TRAIN],
        }
        if not scores:
            return Baseline(figures)
        figures |= headline_scores(scores)
        predictions = predictions_by_block(fit.rows).compute()
        labelled.cluster.keep_for_model([predictions])
        return Baseline(figures, documents.cluster.own(predictions))


def _lacks_spaces(data: Blocks) -> bool:
    """Whether many texts are in a script without spaces, where a word would be a whole clause."""

    def count(block: Block) -> np.ndarray:
        starts = pc.utf8_slice_codeunits(block[TEXT].field("text")[:200], 0, 200)
        unspaced, letters = (
            np.array(pc.count_substring_regex(starts, p)) for p in (_UNSPACED, r"\pL")
        )
        return np.array([(3 * unspaced > letters).sum(), len(starts)])

    unspaced, texts = data.reduce(count)
    return bool(4 * unspaced > texts)
