"""Features that no label has shaped, from the default recipe's stages.

Cross-validation needs to refit only the classifier on them, and they exist before any label does.
"""

import numpy as np
from scipy import sparse

from featboost_spark.core.block import Block, Column
from featboost_spark.core.model import FEATURES
from featboost_spark.core.settings import changed
from featboost_spark.core.step import Link
from featboost_spark.core.vectors import as_sparse, directions_of, unit_rows
from featboost_spark.engine.blocks import Blocks
from featboost_spark.recipes.auto.settings import AutoRecipe
from featboost_spark.recipes.context import FitContext
from featboost_spark.stages.budget.few_labels import CommonTerms, fit_components
from featboost_spark.stages.budget.trials import COMPONENTS, TERMS
from featboost_spark.stages.terms.estimator import TermVectorizer
from featboost_spark.stages.tokens.estimator import WordTokenizer

DENSE = "_dense"  # float32[rows, columns], in rows of length 1 or 0.

_MOST_TERMS = 100_000
_MOST_WEIGHTS = 20_000_000  # Terms times classes, in one classifier.
_FEW_DOCUMENTS = 500  # Below this, a term may occur in one document only.


def label_free_features(
    documents: Blocks, recipe: AutoRecipe, context: FitContext, few_labels: bool = False
) -> Blocks:
    """The cached blocks with FEATURES in place of TEXT: the commonest terms, and word vectors.

    With `few_labels`, the terms' principal components join the word vectors, these dense columns
    count for more, and they also stand alone as DENSE.
    """
    tokens = context.read_text("tokens", documents, WordTokenizer(recipe.tokens))
    sample = tokens.sample(recipe.auto.sample_rows)
    most = min(_MOST_TERMS, _MOST_WEIGHTS // max(len(documents.target), 1))
    defaults = {"min_df": 1 if sample.count() < _FEW_DOCUMENTS else 2, "max_features": most}
    unset = defaults.keys() - recipe.terms.model_fields_set
    settings = changed(recipe.terms, {name: defaults[name] for name in unset})
    vocabulary = context.fit("vocabulary", TermVectorizer(settings, outputCol=TERMS), sample)
    rows = vocabulary.apply(tokens)
    dense: list[str] = []
    if few_labels and recipe.auto.components:
        rows = context.compute("terms", rows.drop("tokens"))
        with context.progress.stage("components"):
            sample = rows.sample(recipe.auto.sample_rows // 4)
            common = CommonTerms(sample, vocabulary.step.features["kind"])
            components = fit_components(sample, common, recipe.auto.components, context.seed)
        if components:
            rows, dense = (
                rows.apply(Link(components, (TERMS,), (COMPONENTS,))),
                [*dense, COMPONENTS],
            )
    length = 1.0 if few_labels else 0.5

    def join(block: Block) -> dict[str, Column]:
        together = unit_rows(
            np.hstack([np.zeros((len(block), 0)), *(block[name] for name in dense)])
        )
        parts = directions_of(block[TERMS]), as_sparse(length * together)
        features = sparse.hstack(parts, format="csr", dtype=np.float32)
        return {FEATURES: features, DENSE: together.astype(np.float32)}

    joined = rows.add(join, [FEATURES, DENSE] if few_labels else [FEATURES])
    return context.compute("features", joined.drop("tokens", TERMS, *dense))
