"""The few directions in which a corpus's vectors differ most, and names for them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from featboost_spark.stages.pca.decomposition import leading_eigenvectors

_EMPHASIS = 0.2  # An axis is stretched by this power of its variance: the later ones are noisier.
_NAMING_WORDS = 3  # At each end of an axis.
_FREQUENT_WORDS = 3000


def principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    """[dimensions, at most `count`]: the rows' main axes, leading ones first and longest."""
    rows = centred.astype(np.float64)
    variances, axes = leading_eigenvectors(rows.T @ rows, count)
    if variances[0] <= 1e-9:  # The rows are all alike.
        return np.zeros((len(axes), 1))
    axes = axes[:, variances > 1e-6 * variances[0]]
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return axes * signs * (variances[: axes.shape[1]] / variances[0]) ** _EMPHASIS


def frequent_words(tokens: pa.ListArray) -> tuple[pa.StringArray, sparse.csr_matrix]:
    """The words in most of these lists, and [lists, words] with a one where a list holds one."""
    words = tokens.flatten().cast(pa.string()).fill_null("").dictionary_encode()
    places = pc.list_parent_indices(tokens).to_numpy(), words.indices.to_numpy()
    counts = sparse.csr_matrix((np.ones(len(words)), places), (len(tokens), len(words.dictionary)))
    present = counts.sign()
    holders = np.bincount(present.indices, minlength=present.shape[1])
    frequent = np.argsort(-holders, kind="stable")[:_FREQUENT_WORDS]
    return words.dictionary.take(frequent), present[:, frequent]


def axis_names(prefix: str, words: pa.StringArray, positions: np.ndarray) -> list[str]:
    """Names such as `meaning2: +refund +fee +charge -gate -seat -crew`.

    `positions`, [words, axes], says how far along each axis a word lies.
    """
    names = []
    for number, along in enumerate(positions.T, 1):
        order = np.argsort(-along, kind="stable")
        ends = [(at, "+") for at in order[:_NAMING_WORDS] if along[at] > 0]
        ends += [(at, "-") for at in order[::-1][:_NAMING_WORDS] if along[at] < 0]
        signed = [f"{sign}{words[at].as_py()}" for at, sign in ends]
        names.append(" ".join([f"{prefix}{number}:", *signed]))
    return names
