"""What the features say about the classes, and about one document."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from featboost_spark.core.model import FEATURES, Model
from featboost_spark.core.step import describe_column, needed_links
from featboost_spark.core.vectors import Matrix, dense_row
from featboost_spark.report.evidence import ClassTerms, Feature
from featboost_spark.stages.pca.steps import Projection

_TERMS, _PHRASES, _FEATURES = 8, 5, 8
# The kinds of feature that read as words. A lead word only repeats a word.
_TERM_KINDS = ("word", "ngram", "prefix", "characters", "entity")
_PREFIX_MARK = "*"


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of the largest positive values, largest first. Ties go to the earlier place."""
    floor = np.partition(values, -count)[-count] if len(values) > count else 0
    places = np.flatnonzero((values >= floor) & (values > 0))
    return places[np.argsort(-values[places], kind="stable")[:count]]


def are_terms(features: pa.Table) -> np.ndarray:
    """bool[features]: which of the described features are words or phrases of the text."""
    return np.asarray(pc.is_in(features["kind"], pa.array(_TERM_KINDS)))


def most_readable(features: pa.Table) -> np.ndarray:
    """As `are_terms`, but all features where none is a term."""
    is_term = are_terms(features)
    return is_term | ~is_term.any()


def class_terms(
    means: sparse.csr_matrix, labels: list[str], features: pa.Table, steps: Model
) -> list[ClassTerms]:
    """What sets each class apart, from one row of mean feature values for each label."""
    overall, last = features["mean"].to_numpy(), needed_links(steps.links, [FEATURES])[-1]
    if isinstance(last.step, Projection):
        features = describe_column(steps.links, last.inputs[0])
        scored = _through_components(means, overall, last.step)
    else:
        scored = _by_divergence(means, overall)
    names = features["name"].combine_chunks()
    is_term = are_terms(features)
    is_phrase = np.asarray(pc.match_substring(names, " "))

    def best(columns: np.ndarray, scores: np.ndarray, among: np.ndarray, count: int) -> list[str]:
        return names.take(columns[largest(scores * among[columns], count)]).to_pylist()

    single, several = is_term & ~is_phrase, is_term & is_phrase
    return [
        ClassTerms(
            label,
            without_stems(best(*row, single, 4 * _TERMS))[:_TERMS],
            best(*row, several, _PHRASES),
        )
        for label, row in zip(labels, scored, strict=True)
    ]


def _by_divergence(
    means: sparse.csr_matrix, overall: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A term must be both common in the class and commoner there than elsewhere."""
    means.sort_indices()
    for first, last in zip(means.indptr, means.indptr[1:], strict=False):
        columns, inside = means.indices[first:last], means.data[first:last]
        ratios = inside / np.maximum(overall[columns], 1e-12)
        yield columns, inside * np.log(np.maximum(ratios, 1))


def _through_components(
    means: sparse.csr_matrix, overall: np.ndarray, projection: Projection
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each class's offset from the centre, carried back to the terms."""
    weights, together = projection.weights, 32
    offsets, columns = (means.toarray() - overall).astype(weights.dtype), np.arange(len(weights))
    for first in range(0, len(offsets), together):
        yield from ((columns, row) for row in offsets[first : first + together] @ weights.T)


def without_stems(terms: list[str]) -> list[str]:
    """Drops a prefix such as "deli*" where a longer term in the list spells it out."""
    return [
        term
        for term in terms
        if not term.endswith(_PREFIX_MARK)
        or not any(other != term and other.startswith(term[:-1]) for other in terms)
    ]


def weightiest(
    row: Matrix, contributions: np.ndarray | None, own: np.ndarray | None, names: pa.ChunkedArray
) -> tuple[list[Feature], list[Feature], int | None]:
    """One row's weightiest features; its largest filled ones; and how many were filled.

    `own` holds the columns that the row had before filling, where the recipe fills.
    """
    values = dense_row(row)
    filled = (values != 0) & (own is not None)
    if own is not None:
        filled[own] = False

    def listed(weights: np.ndarray) -> list[Feature]:
        return [
            Feature(
                names[at].as_py(),
                float(values[at]),
                None if contributions is None else float(contributions[at]),
                bool(filled[at]),
            )
            for at in largest(abs(weights), _FEATURES).tolist()
        ]

    first = listed(values if contributions is None else contributions)
    return first, listed(values * filled), None if own is None else int(filled.sum())
