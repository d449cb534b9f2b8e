"""How what an earlier release saved becomes the present format.

A migration rewrites one tagged object of `model.json`, as JSON, from one format to the next. Its
children have been rewritten already.
"""

from collections.abc import Callable
from typing import Any

Node = dict[str, Any]

_STAGES = "featboost_spark.stages"
# Modules that a pyspark.ml Pipeline of format 1 may name, parents first, and their stages' home.
MOVED_STAGE_MODULES = {
    f"{_STAGES}.training{module}": f"{_STAGES}.classifiers"
    for module in ("", ".adaboost", ".base", ".centroids", ".mllib", ".svm")
}

# Format 1 named each object by its Python module and class.
_FORMAT_1_TAGS = {
    "text.pipeline.TextPipeline": "model",
    "kernels.steps.Link": "link",
    "text.tokenising.Words": "words",
    "text.tokenising.Phrases": "phrases",
    "kernels.terms.TermMatrix": "term-matrix",
    "kernels.filling.Filling": "candidate-filling",
    "kernels.inner_product.InnerProductFill": "inner-product-filling",
    "kernels.projection.Projection": "projection",
    "kernels.selection.KeepColumns": "keep-columns",
    "kernels.budget.ScaledColumns": "scaled-columns",
    "kernels.budget.TermComponents": "term-components",
    "kernels.budget.BudgetedFeatures": "budgeted-features",
    "kernels.classifier.LinearClassifier": "linear-classifier",
    "kernels.boosting.StumpClassifier": "stump-classifier",
    "settings.terms.TokenSettings": "token-settings",
    "settings.terms.TermSettings": "term-settings",
    "settings.candidates.FillingSettings": "filling-settings",
}


def _from_format_1(node: Node) -> Node:
    node["$"] = _FORMAT_1_TAGS.get(node["$"], node["$"])
    if node["$"] == "model":
        node["reader"] = {"$": "page-reader", "seed": node["seed"], "normalised": False}
        node["target"] = {"$": "target", "classes": node.pop("classes")}
    return node


def _from_format_2(node: Node) -> Node:
    """Format 3 adds the join on keys, which earlier models do not use."""
    added = {"candidate-filling": {"keys": None}, "filling-settings": {"pairs": None}}
    return node | added.get(node["$"], {})


MIGRATIONS: dict[int, Callable[[Node], Node]] = {1: _from_format_1, 2: _from_format_2}


def migrated(content: Any, version: int) -> Any:
    """The `content` of a manifest of format `version`, as the present format has it."""
    while version in MIGRATIONS:
        content = _rewritten(content, MIGRATIONS[version])
        version += 1
    return content


def _rewritten(value: Any, migration: Callable[[Node], Node]) -> Any:
    if isinstance(value, list):
        return [_rewritten(item, migration) for item in value]
    if not isinstance(value, dict):
        return value
    node = {name: _rewritten(item, migration) for name, item in value.items()}
    return migration(node) if "$" in node else node
