"""A saved run in a plain Python process, without a JVM."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from featboost_spark.core.block import Column, stack
from featboost_spark.core.model import CANDIDATES, FEATURES, PREDICTION, SCORES, Model
from featboost_spark.core.vectors import as_sparse, dense_row
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.local_disk import local_location
from featboost_spark.io.results.model_folder import find_model, load_model, pool_folder
from featboost_spark.stages import import_steps
from featboost_spark.stages.candidates.pool_files import load_local_pool

Texts = Iterable[str | None]

_BATCH_BYTES = 1 << 20  # Small enough for the processor's caches.


@dataclass(frozen=True)
class Explanation:
    prediction: str
    scores: dict[str, float]
    """Each class's score, best first."""
    features: list[tuple[str, float, float]]
    """Name, value and contribution to the predicted class's score, the weightiest first."""
    candidates: list[tuple[str, float]]
    """The id and weight of each document that the features were filled from."""

    def __str__(self) -> str:
        scores = ", ".join(f"{name} {score:+.2f}" for name, score in list(self.scores.items())[:4])
        lines = [
            f"Prediction: {self.prediction}",
            f"Scores: {scores}",
            "Contribution  Value  Feature",
        ]
        lines += [f"{share:+12.3f} {value:6.3f}  {name}" for name, value, share in self.features]
        lines += ["Weight  Candidate"] * bool(self.candidates)
        return "\n".join(lines + [f"{weight:6.3f}  {name}" for name, weight in self.candidates])


class Predictor:
    """Applies the steps that Spark applied, so it gives the values that the run gave."""

    def __init__(self, steps: Model) -> None:
        self._steps = steps
        self.classes = np.array(steps.target.classes, object)

    @cached_property
    def feature_names(self) -> list[str]:
        return self._steps.describe()["name"].to_pylist()

    def transform(self, texts: Texts) -> sparse.csr_matrix:
        """One row a text."""
        parts = [as_sparse(part) for part in self._column(texts, FEATURES)]
        matrix = stack(parts or [sparse.csr_matrix((0, len(self.feature_names)))])
        matrix.sort_indices()
        return matrix

    def predict(self, texts: Texts) -> list[str]:
        """One label a text."""
        _ = self._steps.classifier
        return [label for part in self._column(texts, PREDICTION) for label in self.classes[part]]

    def scores(self, texts: Texts) -> np.ndarray:
        """Each class's margin, as an array of shape (texts, classes). Columns follow `classes`."""
        _ = self._steps.classifier
        return np.vstack([np.zeros((0, len(self.classes))), *self._column(texts, SCORES)])

    def explain(self, text: str, most: int = 15) -> Explanation:
        """The features and candidates behind one prediction."""
        classifier = self._steps.classifier
        columns = self._steps.compute(pa.array([text], pa.string()), [PREDICTION])
        best, scores = int(columns[PREDICTION][0]), columns[SCORES][0]
        values = dense_row(columns[FEATURES])
        shares = classifier.contributions(columns[FEATURES], best)
        shown = [at for at in np.argsort(-abs(shares), kind="stable")[:most] if shares[at]]
        candidates = columns[CANDIDATES][0].as_py() if CANDIDATES in columns else []
        return Explanation(
            self.classes[best],
            {self.classes[at]: float(scores[at]) for at in np.argsort(-scores, kind="stable")},
            [(self.feature_names[at], float(values[at]), float(shares[at])) for at in shown],
            [(candidate["id"], candidate["weight"]) for candidate in candidates],
        )

    def _column(self, texts: Texts, name: str) -> Iterator[Column]:
        return (self._steps.compute(batch, [name])[name] for batch in _batches(texts))


def load(directory: str | os.PathLike[str]) -> Predictor:
    """Open a run's output folder, or a saved `FeatBoostModel`."""
    folder = find_model(local_location(directory))
    import_steps()
    steps = load_model(folder)
    for place, step in steps.fillings.items():
        step.with_pool(load_local_pool(step, pool_folder(folder, place)))
    return Predictor(steps)


def _batches(texts: Texts) -> Iterator[pa.StringArray]:
    if isinstance(texts, str | bytes):
        raise FeatBoostError("Give a list of texts, such as [text], not a single string.")
    try:
        array = pa.array(texts, pa.string(), from_pandas=True)
    except (pa.ArrowException, UnicodeError) as error:
        raise FeatBoostError(f"Each text must be a valid string or None: {error}") from None
    for chunk in array.chunks if isinstance(array, pa.ChunkedArray) else [array]:
        rows = max(1, len(chunk) * _BATCH_BYTES // max(chunk.nbytes, 1))
        for first in range(0, len(chunk), rows):
            yield chunk.slice(first, rows)
