"""What is predicted, and how a column of labels encodes it."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from featboost_spark.core.tags import saved_as
from featboost_spark.core.vectors import one_hot

MAX_CLASSES = 2000
SEPARATOR = "\x1f"  # Between a row's labels as text. Alone, it means that no label applies.

Labels: TypeAlias = np.ndarray | sparse.csr_matrix


@saved_as("target")
@dataclass(frozen=True)
class Target:
    """The classes, of which a document has one or, with `several`, any number.

    A column of labels or predictions is int32[rows]: the class's place in `classes`, or -1 for no
    known class. With `several` it is a CSR matrix [rows, classes] of ones, and as text a row's
    names are one string, joined by SEPARATOR. A target without classes is false.
    """

    classes: list[str] = field(default_factory=list)
    several: bool = False

    @staticmethod
    def numbered(count: int, several: bool = False) -> "Target":
        """The classes 0 to `count` - 1, for labels that are already class indices."""
        return Target([str(index) for index in range(count)], several)

    def __len__(self) -> int:
        return len(self.classes)

    @cached_property
    def _names(self) -> pa.StringArray:
        return pa.array(self.classes, pa.string())

    @property
    def arrow_type(self) -> pa.DataType:
        """The type of a written label or prediction."""
        return self.each(pa.string())

    def each(self, kind: pa.DataType) -> pa.DataType:
        """The type of a column that has a value for each of a row's labels."""
        return pa.list_(kind) if self.several else kind

    def respell(self, texts: pa.StringArray) -> pa.StringArray:
        """Labels as text, spelled as their classes where they differ only in case or spacing."""
        exact, by_key = set(self.classes), {label_key(name): name for name in self.classes}
        return renamed(
            texts, lambda name: name if name in exact else by_key.get(label_key(name), name)
        )

    def written(self, texts: pa.StringArray) -> pa.Array:
        """Labels as text, in the type that is written and shown."""
        return split_labels(texts) if self.several else texts

    def encode(self, texts: pa.Array) -> Labels:
        """The column of labels for labels as text. Nulls and unknown names have no class."""
        if not self.several:
            return np.array(pc.index_in(texts, self._names).fill_null(-1), np.int32)
        lists = split_labels(texts)
        places = np.array(pc.index_in(lists.flatten(), self._names).fill_null(-1))
        cells = np.array(pc.list_parent_indices(lists))[places >= 0], places[places >= 0]
        return sparse.csr_matrix(
            (np.ones(len(cells[0]), np.float32), cells), (len(texts), len(self))
        )

    def decode(self, labels: Labels) -> pa.Array:
        """The class names of a column of known labels or predictions, as `arrow_type`."""
        if isinstance(labels, np.ndarray):
            return self._names.take(labels)
        return pa.ListArray.from_arrays(labels.indptr, self._names.take(labels.indices))

    def names(self, labels: Labels) -> list[Any]:
        """As `decode`, in a Python list."""
        if isinstance(labels, np.ndarray):
            return [self.classes[label] for label in labels.tolist()]
        return self.decode(labels).to_pylist()

    def is_known(self, labels: Labels) -> np.ndarray:
        """bool[rows]: which rows are labelled. With several labels, a row without any is too."""
        return labels >= 0 if isinstance(labels, np.ndarray) else np.ones(labels.shape[0], bool)

    def counts(self, labels: Labels) -> np.ndarray:
        """int64[classes]: the rows of each class, among known labels."""
        places = labels if isinstance(labels, np.ndarray) else labels.indices
        return np.bincount(places, minlength=len(self))

    def indicators(self, labels: Labels) -> sparse.csr_matrix:
        """[rows, classes], with a one where the row has the class. All labels must be known."""
        return one_hot(labels, len(self))

    def is_right(self, labels: Labels, predictions: Labels) -> np.ndarray:
        """bool[rows]: whether the prediction is the label, or exactly the set of labels."""
        if isinstance(labels, np.ndarray):
            return labels == predictions
        return (labels != predictions).getnnz(axis=1) == 0

    def of_predictions(self, values: np.ndarray, predictions: Labels) -> pa.Array:
        """From values [rows, classes], those of the predicted classes, laid out as by `decode`."""
        if isinstance(predictions, np.ndarray):
            return pa.array(values[np.arange(len(values)), predictions])
        rows = np.repeat(np.arange(len(values)), np.diff(predictions.indptr))
        return pa.ListArray.from_arrays(predictions.indptr, values[rows, predictions.indices])

    def chance_right(self, probabilities: np.ndarray, predictions: Labels) -> np.ndarray:
        """float64[rows]: the probability of `is_right`. Several labels count as independent."""
        if isinstance(predictions, np.ndarray):
            return probabilities[np.arange(len(probabilities)), predictions]
        return np.where(predictions.toarray(), probabilities, 1 - probabilities).prod(axis=1)

    def least(self, labels: Labels, values: np.ndarray, otherwise: Any) -> np.ndarray:
        """For each row, the least of its classes' `values`, or `otherwise` if it has no class."""
        rows = self.indicators(labels)
        found, filled = np.full(rows.shape[0], otherwise, values.dtype), np.diff(rows.indptr) > 0
        found[filled] = np.minimum.reduceat(values[rows.indices], rows.indptr[:-1][filled])
        return found


def label_key(name: str) -> str:
    """What a label is without its letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def split_labels(texts: pa.StringArray) -> pa.ListArray:
    """Each row's names, from labels as text. A null stays null."""
    coded = texts.dictionary_encode()
    return pa.array(map(names_in, coded.dictionary.to_pylist()), pa.list_(pa.string())).take(
        coded.indices
    )


def names_in(text: str) -> list[str]:
    """The names in one row's labels as text."""
    return [name for name in text.split(SEPARATOR) if name]


def renamed(texts: pa.StringArray, rename: Callable[[str], str | None]) -> pa.StringArray:
    """Labels as text, with each name changed by a function, or dropped where that gives None.

    A row whose names are all dropped becomes null. The others' names are sorted and distinct.
    """

    def rewrite(text: str) -> str | None:
        names = sorted(set(filter(None, map(rename, names_in(text)))))
        return SEPARATOR.join(names) or (SEPARATOR if text == SEPARATOR else None)

    coded, rename = texts.dictionary_encode(), cache(rename)
    return pa.array(map(rewrite, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


def weigh_classes(counts: np.ndarray, power: float, base: str = "largest") -> np.ndarray:
    """Each class's weight, (base / its rows) ** power, from the positive counts of rows.

    The base is the "largest" or the "mean" count. With the largest, that class weighs 1, as every
    row does among "the rest" of a one-against-rest model.
    """
    return ((counts.mean() if base == "mean" else counts.max(initial=1)) / counts) ** power


def count_names(names: pa.Array) -> Counter[str]:
    """How often each string occurs. Nulls are left out."""
    values, counts = pc.value_counts(names.drop_null()).flatten()
    return Counter(dict(zip(values.to_pylist(), counts.to_pylist(), strict=True)))
