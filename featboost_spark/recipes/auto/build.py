"""The default recipe: terms and word vectors, chosen and scaled by the labels."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from featboost_spark.core.block import TRAIN, UNLABELLED
from featboost_spark.core.model import FEATURES
from featboost_spark.core.settings import changed
from featboost_spark.core.step import needed_links
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.stage import Applying
from featboost_spark.recipes.auto.dense import (
    ENCODER_COLUMNS,
    ENCODING,
    MEANING,
    begin_dense_columns,
    encoded,
    fetch_encoder,
    knows_the_words,
    without_negative_features,
)
from featboost_spark.recipes.auto.sampling import measure, sampler
from featboost_spark.recipes.auto.settings import AutoRecipe
from featboost_spark.recipes.context import FitContext, FittedFeatures
from featboost_spark.stages.budget.estimator import BudgetSelector
from featboost_spark.stages.budget.settings import LEAST_WIDTH
from featboost_spark.stages.terms.estimator import TermVectorizer
from featboost_spark.stages.tokens.estimator import WordTokenizer

_LONG_TEXT_BYTES = 400  # On average: about 65 words of English.
_PLENTY, _PLENTY_A_CLASS = 5000, 300  # Of long, labelled texts.
_MOST_WEIGHTS = 40_000_000  # Columns times classes, unless max_features asks for more.
_WEIGHTS_WITH_ENCODER = {ENCODER_COLUMNS: 1.3, MEANING: 0.65}


def build(documents: Blocks, recipe: AutoRecipe, context: FitContext) -> FittedFeatures:
    """Offer a sample's terms and dense columns to validation, and keep what it prefers."""
    recipe, learned = without_negative_features(recipe), documents.without_test()
    size = context.decide("survey", lambda: measure(learned))
    text_bytes = sum(size["text_bytes"].values()) / learned.count()

    tokenizer, encoder = WordTokenizer(recipe.tokens), fetch_encoder(learned, recipe, context)
    guess_only = bool(encoder) and recipe.encoder.guess_only
    unlabelled = recipe.encoder.guess_rows if guess_only else recipe.auto.sample_rows / 4
    drawn = sampler(learned, size["text_bytes"], recipe.auto, unlabelled)
    if encoder and (drawn or guess_only):
        # The other rows wait until validation has shown that the encoder is of use.
        sample = encoded(learned.where(drawn) if drawn else learned, encoder, context)
        sample = context.read_text("tokens", sample, tokenizer)
    else:
        documents = encoded(documents, encoder, context) if encoder else documents
        documents = context.read_text("tokens", documents, tokenizer)
        sample = documents.without_test()
        sample = context.compute("sample", sample.where(drawn)) if drawn else sample

    if "min_df" not in recipe.terms.model_fields_set:
        recipe = changed(recipe, {"terms.min_df": _least_documents(sample.count(), text_bytes)})
    plenty = _has_plenty(learned, text_bytes)
    dense_recipe = changed(recipe, {"meaning.dimensions": 0}) if plenty else recipe
    with ThreadPoolExecutor(1) as threads:  # The driver finds the axes while tasks count terms.
        wait_for_dense = begin_dense_columns(sample, bool(encoder), dense_recipe, context, threads)
        vectorizer = TermVectorizer(recipe.terms, outputCol="terms")
        vocabulary, dense = context.fit("vocabulary", vectorizer, sample), wait_for_dense()

    selector = _selector(learned, size["distinct_words"], text_bytes, dense, recipe)
    selector.kinds = vocabulary.step.features["kind"]
    selector.widths = {name: model.findings["dimensions"] for name, model in dense.items()}
    offered = _applied([vocabulary, *dense.values()], sample)
    selection = context.fit("selection", selector, offered)
    if (power := selection.findings.get("class_weight_power")) is not None:
        recipe = changed(recipe, {"training.class_weight_power": power})

    stages = _needed([tokenizer, encoder, vocabulary, *dense.values(), selection])
    if encoder in stages and ENCODING not in documents.columns:
        context.progress.note(encoder.forecast(documents))
    if encoder and encoder not in stages and not guess_only:
        context.progress.note("The encoder showed no gain in validation, so it was left out.")
    rows = _applied(
        [s for s in stages if s.column("outputCol") not in documents.columns], documents
    )
    every_column = vocabulary.findings["kept"] + sum(selector.widths.values())
    every_column += selection.findings["components"]
    found = {
        "budget": recipe.max_features or min(selector.settings.max_features, every_column),
        "distinct_words": size["distinct_words"],
        "sampled_rows": {role: sample.counts.rows[role] for role in (TRAIN, UNLABELLED)},
    }
    findings = {"vocabulary": vocabulary.findings, "auto": found | selection.findings}
    if MEANING in dense:
        findings["meaning"] = dense[MEANING].findings | {"kept": dense[MEANING] in stages}
    if encoder:
        findings["encoder"] = encoder.findings | {"kept": encoder in stages}
    return FittedFeatures(
        stages,
        rows.drop("text", "tokens", "terms", MEANING, ENCODING, ENCODER_COLUMNS),
        recipe,
        findings,
        selection.training_rows,
        partial(selection.validation_splits, offered),
        selection.held_out,
    )


def _selector(
    learned: Blocks, words: int, text_bytes: float, dense: dict[str, Any], recipe: AutoRecipe
) -> BudgetSelector:
    """Widths are tried around a fifth of the distinct words. Without labels, a tenth is taken."""
    labelled = learned.counts.rows[TRAIN]
    base = max(words // (5 if labelled else 10), LEAST_WIDTH)
    if not labelled:
        base = recipe.max_features or base
    guessed_by = ENCODER_COLUMNS if recipe.encoder.guess_only and ENCODER_COLUMNS in dense else ""
    names = [name for name in dense if name != guessed_by]
    selector = BudgetSelector(
        maxFeatures=recipe.max_features or max(_MOST_WEIGHTS // max(len(learned.target), 1), base),
        baseWidth=base,
        longTexts=text_bytes > _LONG_TEXT_BYTES,
        denseCols=names,
        denseWeights=[_WEIGHTS_WITH_ENCODER[n] for n in names] if ENCODER_COLUMNS in names else [],
        trustDense=MEANING not in dense or knows_the_words(dense[MEANING]),
        guessCol=guessed_by,
        components=recipe.auto.components,
        guessLabels=recipe.auto.guess_labels,
        cost=recipe.training.cost,
    )
    if "class_weight_power" in recipe.training.model_fields_set:
        selector.setParams(classWeightPower=recipe.training.class_weight_power)
    return selector


def _has_plenty(learned: Blocks, text_bytes: float) -> bool:
    """Whether each class has so much labelled text that word vectors can teach it nothing."""
    labelled, classes = learned.counts.rows[TRAIN], len(learned.target)
    return text_bytes > _LONG_TEXT_BYTES and labelled > max(_PLENTY, _PLENTY_A_CLASS * classes)


def _least_documents(documents: int, text_bytes: float) -> int:
    """A term's least document count. Rare terms matter in short texts, and cost time in long."""
    megabytes = documents * text_bytes / 1e6
    if text_bytes <= _LONG_TEXT_BYTES:
        return 1 if megabytes < 8 else 2
    return 1 if documents < 500 or megabytes < 2 else 2 if documents < 5000 else 3


def _needed(stages: list[Any]) -> list[Applying]:
    """Those of the stages that the features depend on. None stands for no stage."""
    links = [stage.link() for stage in stages if stage]
    outputs = {link.outputs[0] for link in needed_links(links, [FEATURES])}
    return [stage for stage in stages if stage and stage.column("outputCol") in outputs]


def _applied(stages: list[Any], data: Blocks) -> Blocks:
    for stage in stages:
        data = stage.apply(data)
    return data
