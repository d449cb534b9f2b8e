"""What a run is compared with: TF-IDF and a linear SVM, as a user of that script would run it."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from featboost_spark.core.block import TEST, TEXT, TRAIN, Block
from featboost_spark.core.model import FEATURES
from featboost_spark.engine.blocks import Blocks
from featboost_spark.errors import FeatBoostError
from featboost_spark.recipes.context import FitContext
from featboost_spark.recipes.loading import load_recipe
from featboost_spark.validation.scoring import score_test_rows
from featboost_spark.workflows.fitting import fit_recipe

BASELINE_ROWS = 100_000

_PLAIN = {"terms.dtype": "float32"}
_BY_CHARACTERS = {
    "tokens.style": "rich",
    "terms.ngram_range": [1, 2],
    "terms.min_df": 2,
    "terms.sublinear_tf": True,
}
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


def score_baseline(documents: Blocks, seed: int) -> dict[str, Any]:
    """Plain TF-IDF and a linear SVM on the same split, from at most BASELINE_ROWS training rows."""
    by_characters = _lacks_spaces(documents.of(TRAIN))
    recipe = load_recipe("tf-idf", _PLAIN | (_BY_CHARACTERS if by_characters else {}))
    with documents.of(TRAIN, TEST).sample(BASELINE_ROWS, only=TRAIN).scoped() as labelled:
        try:
            fit = fit_recipe(labelled, recipe, FitContext(seed))
            scores = score_test_rows(fit.rows)
        except FeatBoostError as error:  # Such as text without one word of two letters.
            return {"unavailable": str(error)}
        kept = {key: scores[key] for key in ("accuracy", "accuracy_interval", "macro_f1") if scores}
        width = fit.findings["vocabulary"]["kept"]
        kept["terms"] = "characters and their pairs" if by_characters else "words"
        return kept | {FEATURES: width, "training_rows": labelled.counts.rows[TRAIN]}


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
