"""Small, readable feature sets for text classification, on Spark."""

import importlib
from typing import Any

from featboost_spark.errors import FeatBoostError
from featboost_spark.version import __version__

# Imported on first use, so that the command line and `load` never wait for Spark.
_HOMES = {
    "predictor": ("load", "Predictor"),
    "io.results.feature_set": ("read_features",),
    "estimator": ("FeatBoost", "FeatBoostModel"),
    "stages.tokens": ("WordTokenizer", "PhraseExtractor"),
    "stages.terms": ("TermVectorizer", "EntityVectorizer"),
    "stages.meaning": ("WordVectors",),
    "stages.encoder": ("SentenceEncoder",),
    "stages.candidates": ("CandidateFilling",),
    "stages.pca": ("PrincipalComponents",),
    "stages.genetic": ("GeneticSelector",),
    "stages.budget": ("BudgetSelector",),
    "stages.information_gain": ("InformationGainSelector",),
    "stages.inner_product": ("InnerProductFilling",),
    "stages.classifiers": (
        "OneAgainstRestSVM",
        "CrammerSingerSVM",
        "AdaBoostMH",
        "VectorSimilarity",
    ),
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}

__all__ = ["FeatBoostError", "__version__", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
