"""Features that no label has shaped, from the default recipe's stages.

Cross-validation needs to refit only the classifier on them, and they exist before any label does.
"""

from functools import partial

import numpy as np
from scipy import sparse

from featboost_spark.core.block import Block, Column
from featboost_spark.core.model import FEATURES
from featboost_spark.core.settings import changed
from featboost_spark.core.step import Link
from featboost_spark.core.vectors import as_sparse, directions_of, unit_rows
from featboost_spark.engine.blocks import Blocks
from featboost_spark.recipes.auto.dense import (
    ENCODING,
    encoded,
    fetch_encoder,
    knows_the_words,
    without_negative_features,
)
from featboost_spark.recipes.auto.settings import AutoRecipe
from featboost_spark.recipes.context import FitContext
from featboost_spark.stages.budget.few_labels import CommonTerms, fit_components
from featboost_spark.stages.budget.plans import COMPONENTS, TERMS
from featboost_spark.stages.encoder.estimator import EncoderColumns
from featboost_spark.stages.meaning.estimator import WordVectors
from featboost_spark.stages.terms.estimator import TermVectorizer
from featboost_spark.stages.tokens.estimator import WordTokenizer

DENSE = "_dense"  # float32[rows, columns], in rows of length 1 or 0.

_MOST_TERMS = 100_000
_MOST_WEIGHTS = 20_000_000  # Terms times classes, in one classifier.
_FEW_DOCUMENTS = 500  # Below this, a term may occur in one document only.


def label_free_features(
    documents: Blocks, recipe: AutoRecipe, context: FitContext, few_labels: bool = False
) -> Blocks:
    """The cached blocks with FEATURES in place of TEXT: the commonest terms, and dense columns.

    Those come from word vectors, or from the recipe's encoder. With `few_labels`, the terms'
    principal components join them, they count for more, and they also stand alone as DENSE.
    """
    recipe = without_negative_features(recipe)
    encoder = fetch_encoder(documents, recipe, context)
    documents = encoded(documents, encoder, context) if encoder else documents
    tokens = context.read_text("tokens", documents, WordTokenizer(recipe.tokens))
    sample = tokens.sample(recipe.auto.sample_rows)
    vocabulary = context.fit("vocabulary", _vectorizer(sample, recipe), sample)
    links = [vocabulary.link()]
    if encoder:
        axes = EncoderColumns(dimensions=recipe.encoder.dimensions)
        links.append(context.fit("encoder columns", axes, sample).link())
    elif recipe.meaning.dimensions:
        vectors = context.fit("word vectors", WordVectors(recipe.meaning), sample)
        links += [vectors.link()] if knows_the_words(vectors) else []
    if few_labels:
        with context.progress.stage("components"), sample.scoped() as own:
            terms = vocabulary.apply(own.sample(recipe.auto.sample_rows // 4)).select(TERMS).cache()
            common = CommonTerms(terms, vocabulary.step.features["kind"])
            components = fit_components(terms, common, recipe.auto.components, context.seed)
        links += [Link(components, (TERMS,), (COMPONENTS,))] if components else []

    for link in links:
        tokens = tokens.apply(link)
    dense = [link.outputs[0] for link in links[1:]]
    joined = tokens.add(partial(_join, dense, 1.0 if few_labels else 0.5), [FEATURES, DENSE])
    unused = "tokens", ENCODING, TERMS, *dense, *([] if few_labels else [DENSE])
    return context.compute("features", joined.drop(*unused))


def _vectorizer(sample: Blocks, recipe: AutoRecipe) -> TermVectorizer:
    most = min(_MOST_TERMS, _MOST_WEIGHTS // max(len(sample.target), 1))
    defaults = {"min_df": 1 if sample.count() < _FEW_DOCUMENTS else 2, "max_features": most}
    unset = defaults.keys() - recipe.terms.model_fields_set
    settings = changed(recipe.terms, {name: defaults[name] for name in unset})
    return TermVectorizer(settings, outputCol=TERMS)


def _join(dense: list[str], length: float, block: Block) -> dict[str, Column]:
    """The terms at length 1, then the named dense columns together at this length."""
    nothing = np.zeros((len(block), 0))
    together = unit_rows(np.hstack([nothing, *(block[name] for name in dense)], dtype=np.float32))
    parts = directions_of(block[TERMS]), as_sparse(length * together)
    return {FEATURES: sparse.hstack(parts, format="csr", dtype=np.float32), DENSE: together}
