"""What is predicted, and how a column of labels encodes it."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from featboost_spark.core.tags import saved_as
from featboost_spark.core.vectors import one_hot

MAX_CLASSES = 2000


@saved_as("target")
@dataclass(frozen=True)
class Target:
    """The classes, of which a document has one. A target without classes is false.

    A column of labels is int32[rows]: the class's place in `classes`, or -1 for no known class.
    """

    classes: list[str] = field(default_factory=list)

    @staticmethod
    def numbered(count: int) -> "Target":
        """The classes 0 to `count` - 1, for labels that are already class indices."""
        return Target([str(index) for index in range(count)])

    def __len__(self) -> int:
        return len(self.classes)

    @cached_property
    def _names(self) -> pa.StringArray:
        return pa.array(self.classes, pa.string())

    def respell(self, names: pa.StringArray) -> pa.StringArray:
        """The names, spelled as their classes where they differ only in case or spacing."""
        exact, by_key = set(self.classes), {label_key(name): name for name in self.classes}
        return renamed(
            names, lambda name: name if name in exact else by_key.get(label_key(name), name)
        )

    def encode(self, names: pa.Array) -> np.ndarray:
        """The column of labels for these class names. Null and unknown names give -1."""
        return np.array(pc.index_in(names, self._names).fill_null(-1), np.int32)

    def decode(self, labels: np.ndarray) -> pa.Array:
        """The class names of a column of known labels or predictions."""
        return self._names.take(labels)

    def names(self, labels: np.ndarray) -> list[Any]:
        """As `decode`, in a Python list."""
        return [self.classes[label] for label in labels.tolist()]

    def is_known(self, labels: np.ndarray) -> np.ndarray:
        """bool[rows]: which rows are labelled."""
        return labels >= 0

    def counts(self, labels: np.ndarray) -> np.ndarray:
        """int64[classes]: the rows of each class, among known labels."""
        return np.bincount(labels, minlength=len(self))

    def indicators(self, labels: np.ndarray) -> sparse.csr_matrix:
        """[rows, classes], with a one where the row has the class. All labels must be known."""
        return one_hot(labels, len(self))


def label_key(name: str) -> str:
    """What a label is without its letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def renamed(names: pa.StringArray, rename: Callable[[str], str | None]) -> pa.StringArray:
    """The names under a function, which is called once for each distinct name. Nulls stay."""
    coded = names.dictionary_encode()
    return pa.array(map(rename, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


def weigh_classes(counts: np.ndarray, power: float, base: str = "largest") -> np.ndarray:
    """Each class's weight, (base / its rows) ** power, from the positive counts of rows.

    The base is the "largest" or the "mean" count. With the largest, that class weighs 1, as every
    row does among "the rest" of a one-against-rest model.
    """
    return ((counts.mean() if base == "mean" else counts.max(initial=1)) / counts) ** power
