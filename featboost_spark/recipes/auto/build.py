"""The default recipe: a small set of terms, chosen and scaled by the labels."""

from typing import Any

import numpy as np

from featboost_spark.core.block import HASH, LABEL, TRAIN, UNLABELLED, Block
from featboost_spark.core.hashing import draw, hash_strings, string_bytes
from featboost_spark.core.settings import changed
from featboost_spark.engine.blocks import Blocks
from featboost_spark.recipes.auto.settings import AutoRecipe, AutoSettings
from featboost_spark.recipes.context import FitContext, FittedFeatures
from featboost_spark.stages.budget.estimator import BudgetSelector
from featboost_spark.stages.budget.settings import LEAST_BUDGET, MOST_BUDGET
from featboost_spark.stages.terms.estimator import TermVectorizer
from featboost_spark.stages.tokens.estimator import WordTokenizer
from featboost_spark.text.pages import as_pages
from featboost_spark.text.words import split_words

_WORDS_A_COLUMN = 10


def build(documents: Blocks, recipe: AutoRecipe, context: FitContext) -> FittedFeatures:
    """Count the terms of a sample, and keep those that validation prefers."""
    size = context.decide("budget", lambda: _measure(documents.without_test()))
    default_budget = max(size["distinct_words"] // _WORDS_A_COLUMN, LEAST_BUDGET)
    budget = recipe.max_features or default_budget

    tokenizer = WordTokenizer(recipe.tokens)
    tokens = context.read_text("tokens", documents, tokenizer)
    sample = _sample(tokens.without_test(), size["text_bytes"], recipe.auto, context)

    if "min_df" not in recipe.terms.model_fields_set:
        recipe = changed(recipe, {"terms.min_df": _least_documents(sample.count())})
    vocabulary = context.fit("vocabulary", TermVectorizer(recipe.terms, outputCol="terms"), sample)

    selector = BudgetSelector(
        maxFeatures=budget,
        components=recipe.auto.components,
        guessLabels=recipe.auto.guess_labels,
        cost=recipe.training.cost,
    )
    selector.kinds = vocabulary.step.features["kind"]
    if "class_weight_power" in recipe.training.model_fields_set:
        selector.setParams(classWeightPower=recipe.training.class_weight_power)
    selection = context.fit("selection", selector, vocabulary.apply(sample))
    if power := selection.findings.get("class_weight_power"):
        recipe = changed(recipe, {"training.class_weight_power": power})

    found = {
        "budget": budget,
        "distinct_words": size["distinct_words"],
        "sampled_rows": {role: sample.counts.rows[role] for role in (TRAIN, UNLABELLED)},
    }
    return FittedFeatures(
        [tokenizer, vocabulary, selection],
        selection.apply(vocabulary.apply(tokens)).drop("tokens", "terms"),
        recipe,
        {"vocabulary": vocabulary.findings, "auto": found | selection.findings},
        selection.training_rows,
    )


def _measure(data: Blocks) -> dict[str, Any]:
    """Each role's bytes of text, and the distinct words up to where the budget stops growing."""
    most = MOST_BUDGET * _WORDS_A_COLUMN

    def measure(block: Block) -> tuple[np.ndarray, np.ndarray]:
        texts = as_pages(block["text"]).field("text")
        words = np.sort(hash_strings(split_words(texts).values.dictionary))[:most]
        size = int(np.ptp(string_bytes(texts)[1]))
        return words, np.array([size, 0] if block.role == TRAIN else [0, size])

    words, sizes = data.reduce(measure, lambda a, b: (np.union1d(a[0], b[0])[:most], a[1] + b[1]))
    text_bytes = dict(zip((TRAIN, UNLABELLED), sizes.tolist(), strict=True))
    return {"distinct_words": len(words), "text_bytes": text_bytes}


def _sample(
    data: Blocks, text_bytes: dict[str, int], settings: AutoSettings, context: FitContext
) -> Blocks:
    """The rows that choose the features. A small class keeps more than its share."""
    rows, class_counts = data.counts.rows, data.counts.class_counts

    def share(role: str, most_rows: float, most_bytes: float) -> float:
        return min(most_rows / max(rows[role], 1), most_bytes / max(text_bytes[role], 1), 1)

    labelled = share(TRAIN, settings.sample_rows, settings.sample_bytes)
    unlabelled = share(UNLABELLED, settings.sample_rows / 4, settings.sample_bytes / 2)
    if labelled == unlabelled == 1:
        return data
    least = labelled * rows[TRAIN] / (4 * max(len(data.target), 1))
    by_class = np.maximum(labelled, least / np.maximum(class_counts, 1))

    def drawn(block: Block) -> np.ndarray:
        shares = by_class[block[LABEL]] if block.role == TRAIN else unlabelled
        return draw(block[HASH], "sample") < shares

    return context.compute("sample", data.where(drawn))


def _least_documents(documents: int) -> int:
    """A term's least document count. Rarer terms cost time and are seldom chosen."""
    return 1 if documents < 500 else 2 if documents < 5000 else 3
