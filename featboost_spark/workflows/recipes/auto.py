"""The default recipe: a small set of terms, chosen and scaled by the labels."""

from typing import Any

import numpy as np

from featboost_spark.kernels.block import HASH, LABEL, TRAIN, UNLABELLED, Block
from featboost_spark.kernels.hashing import draw, hash_strings, string_bytes
from featboost_spark.settings.auto import LEAST_BUDGET, MOST_BUDGET, AutoSettings
from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.budget import BudgetSelector
from featboost_spark.stages.terms import TermVectorizer
from featboost_spark.stages.tokens import WordTokenizer
from featboost_spark.text.tokenising import as_pages
from featboost_spark.text.words import split_words
from featboost_spark.workflows.fitting import Fitting

_WORDS_A_COLUMN = 10


def build(documents: Blocks, fitting: Fitting) -> Blocks:
    recipe = fitting.recipe
    size = fitting.decide("budget", lambda: _measure(documents.pool()))
    default_budget = max(size["distinct_words"] // _WORDS_A_COLUMN, LEAST_BUDGET)
    budget = recipe.max_features or default_budget

    tokens = fitting.prepare("tokens", documents, WordTokenizer(recipe.tokens))
    sample = _sample(tokens.pool(), size["text_bytes"], fitting)

    vectorizer = TermVectorizer(recipe.terms, outputCol="terms")
    if "min_df" not in recipe.terms.model_fields_set:
        vectorizer.setParams(minDf=_least_documents(sample.count()))
    vocabulary = fitting.fit("vocabulary", vectorizer, sample)

    training = recipe.training
    selector = BudgetSelector(
        maxFeatures=budget,
        components=recipe.auto.components,
        guessLabels=recipe.auto.guess_labels,
        cost=training.cost,
    )
    selector.kinds = vocabulary.step.features["kind"]
    if "class_weight_power" in training.model_fields_set:
        selector.setParams(classWeightPower=training.class_weight_power)
    selection = fitting.fit("selection", selector, vocabulary.apply(sample))
    fitting.findings["auto"] = {
        "budget": budget,
        "distinct_words": size["distinct_words"],
        "sampled_rows": {role: sample.census.rows[role] for role in (TRAIN, UNLABELLED)},
    } | fitting.findings.pop("selection")
    if power := selection.findings.get("class_weight_power"):
        training = training.model_copy(update={"class_weight_power": power})
        fitting.recipe = recipe.model_copy(update={"training": training})

    features = fitting.add(selection, fitting.add(vocabulary, tokens)).drop("tokens", "terms")
    return selection.add_guesses(features)


def _measure(pool: Blocks) -> dict[str, Any]:
    """Each role's bytes of text, and the distinct words up to where the budget stops growing."""
    most = MOST_BUDGET * _WORDS_A_COLUMN

    def measure(block: Block) -> tuple[np.ndarray, np.ndarray]:
        texts = as_pages(block["text"]).field("text")
        words = np.sort(hash_strings(split_words(texts).values.dictionary))[:most]
        size = int(np.ptp(string_bytes(texts)[1]))
        return words, np.array([size, 0] if block.role == TRAIN else [0, size])

    words, sizes = pool.reduce(measure, lambda a, b: (np.union1d(a[0], b[0])[:most], a[1] + b[1]))
    text_bytes = dict(zip((TRAIN, UNLABELLED), sizes.tolist(), strict=True))
    return {"distinct_words": len(words), "text_bytes": text_bytes}


def _sample(pool: Blocks, text_bytes: dict[str, int], fitting: Fitting) -> Blocks:
    """The rows that choose the features. A small class keeps more than its share."""
    settings: AutoSettings = fitting.recipe.auto
    rows, class_counts = pool.census.rows, pool.census.class_counts

    def share(role: str, most_rows: float, most_bytes: float) -> float:
        return min(most_rows / max(rows[role], 1), most_bytes / max(text_bytes[role], 1), 1)

    labelled = share(TRAIN, settings.sample_rows, settings.sample_bytes)
    unlabelled = share(UNLABELLED, settings.sample_rows / 4, settings.sample_bytes / 2)
    if labelled == unlabelled == 1:
        return pool
    least = labelled * rows[TRAIN] / (4 * max(pool.classes, 1))
    by_class = np.maximum(labelled, least / np.maximum(class_counts, 1))

    def drawn(block: Block) -> np.ndarray:
        shares = by_class[block[LABEL]] if block.role == TRAIN else unlabelled
        return draw(block[HASH], "sample") < shares

    return fitting.keep("sample", pool.where(drawn))


def _least_documents(documents: int) -> int:
    """A term's least document count. Rarer terms cost time and are seldom chosen."""
    return 1 if documents < 500 else 2 if documents < 5000 else 3
