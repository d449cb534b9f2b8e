"""A saved run in a plain Python process, without a JVM."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from featboost_spark.core.block import Column, stack
from featboost_spark.core.keep_columns import distinct_names
from featboost_spark.core.model import (
    CANDIDATES,
    FEATURES,
    PREDICTION,
    PROBABILITIES,
    SCORES,
    Model,
)
from featboost_spark.core.predictions import PredictionColumns
from featboost_spark.core.vectors import as_sparse, dense_row
from featboost_spark.io.local_disk import local_location
from featboost_spark.io.results.model_folder import find_model, load_model, pool_folder
from featboost_spark.stages import import_steps
from featboost_spark.stages.candidates.pool_files import load_local_pool
from featboost_spark.stages.meaning.explaining import word_contributions
from featboost_spark.workflows.model_input import as_model_input

# LightGBM refuses JSON's signs and merges spaces with underscores; XGBoost refuses "<" too.
_UNSAFE_IN_NAMES = re.compile(r'[\s\[\]{}<>":,]+')
_BATCH_ROWS = 16_384
_BATCH_BYTES = 1 << 20  # Small enough for the processor's caches.


@dataclass(frozen=True)
class Explanation:
    """Why one text got its prediction. `str` gives it as a table."""

    prediction: str | list[str]
    """With several labels, the rest is about the one with the best score."""
    scores: dict[str, float]
    """Each class's score, best first."""
    features: list[tuple[str, float, float]]
    """Name, value and contribution to the predicted class's score, the weightiest first."""
    candidates: list[tuple[str, float]]
    """The id and weight of each document that the features were filled from."""
    probability: float | None = None
    """Of the prediction, where the model has probabilities."""
    words: list[tuple[str, float]] = field(default_factory=list)
    """Each word, with what it adds to the score through its vector, the weightiest first."""

    def __str__(self) -> str:
        scores = ", ".join(f"{name} {score:+.2f}" for name, score in list(self.scores.items())[:4])
        chance = "" if self.probability is None else f" (probability {self.probability:.0%})"
        lines = [
            f"Prediction: {self.prediction}{chance}",
            f"Scores: {scores}",
            "Contribution  Value  Feature",
        ]
        lines += [f"{share:+12.3f} {value:6.3f}  {name}" for name, value, share in self.features]
        lines += ["Contribution  Word, through its vector"] * bool(self.words)
        lines += [f"{share:+12.3f}  {word}" for word, share in self.words]
        lines += ["Weight  Candidate"] * bool(self.candidates)
        return "\n".join(lines + [f"{weight:6.3f}  {name}" for name, weight in self.candidates])


class Predictor:
    """A saved model. It applies the steps that Spark applied, so it gives the run's values.

    `texts` are a list of texts, or anything that has the run's columns: a pandas DataFrame,
    an Arrow table, a dict of columns or a list of records. To scikit-learn it is a fitted
    transformer and classifier that `fit` leaves as it is.
    """

    def __init__(self, steps: Model) -> None:
        self._steps = steps
        self.classes = self.classes_ = np.array(steps.target.classes, object)

    @cached_property
    def feature_names(self) -> list[str]:
        """The name of each column of `transform`."""
        return self._steps.describe()["name"].to_pylist()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """`feature_names`, distinct and without the signs that LightGBM and XGBoost refuse."""
        names = [_UNSAFE_IN_NAMES.sub("_", name) for name in self.feature_names]
        return np.array(distinct_names(names), object)

    def transform(self, texts: Any) -> sparse.csr_matrix:
        """The features, of shape (documents, features)."""
        parts = [as_sparse(part[FEATURES]) for part in self._computed(texts, [FEATURES])]
        matrix = stack(parts or [sparse.csr_matrix((0, len(self.feature_names)))])
        matrix.sort_indices()
        return matrix

    def predict(self, texts: Any) -> list[Any]:
        """Each document's predicted label or, with several labels, its list of them."""
        _ = self._steps.classifier
        parts = self._computed(texts, [PREDICTION])
        return [label for part in parts for label in self._steps.target.names(part[PREDICTION])]

    def scores(self, texts: Any) -> np.ndarray:
        """Each class's margin, of shape (documents, classes). Columns follow `classes_`."""
        _ = self._steps.classifier
        return self._by_class(texts, SCORES)

    def predict_proba(self, texts: Any) -> np.ndarray:
        """Each class's probability, of shape (documents, classes). Columns follow `classes_`."""
        self._steps.require_probabilities()
        return self._by_class(texts, PROBABILITIES)

    def predictions(
        self, texts: Any, top: int | None = None, min_precision: float | None = None
    ) -> pa.Table:
        """The columns that `featboost predict` writes with these options, but for the id."""
        _, wanted = self._steps.classifier, PredictionColumns.of(self._steps, top, min_precision)
        parts = [pa.table(wanted.values(part)) for part in self._computed(texts, wanted.inputs)]
        return pa.concat_tables([pa.schema(wanted.fields).empty_table(), *parts])

    def explain(self, text: Any, most: int = 15) -> Explanation:
        """The weightiest features, and the candidates, behind one text's or record's class."""
        steps = self._steps
        _, [columns] = (
            steps.classifier,
            self._computed([text], [FEATURES, *PredictionColumns.of(steps).inputs]),
        )
        scores = columns[SCORES][0]
        best = int(scores.argmax())
        values = dense_row(columns[FEATURES])
        shares = steps.classifier.contributions(columns[FEATURES], best)
        shown = [at for at in np.argsort(-abs(shares), kind="stable")[:most] if shares[at]]
        candidates = columns[CANDIDATES][0].as_py() if CANDIDATES in columns else []
        return Explanation(
            steps.target.names(columns[PREDICTION])[0],
            {self.classes[at]: float(scores[at]) for at in np.argsort(-scores, kind="stable")},
            [(self.feature_names[at], float(values[at]), float(shares[at])) for at in shown],
            [(candidate["id"], candidate["weight"]) for candidate in candidates],
            float(columns[PROBABILITIES][0, best]) if steps.has_probabilities else None,
            word_contributions(steps, columns, shares)[:most],
        )

    def fit(self, texts: Any = None, labels: Any = None) -> Self:
        """Does nothing, so that a scikit-learn Pipeline fits only its later steps."""
        return self

    def score(self, texts: Any, labels: Iterable[Any]) -> float:
        """The share of the documents whose prediction is their label."""
        form: Any = set if self._steps.target.several else str
        pairs = zip(self.predict(texts), labels, strict=True)
        return float(np.mean([form(given) == form(label) for given, label in pairs]))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """None: a saved model has nothing to tune."""
        return {}

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(string=True, two_d_array=False),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # A step leaves its pool out of a pickle, since on Spark the pool travels apart.
        return _with_pools, (self._steps, {at: s.pool for at, s in self._steps.fillings.items()})

    def _by_class(self, texts: Any, name: str) -> np.ndarray:
        parts = (part[name] for part in self._computed(texts, [name]))
        return np.vstack([np.zeros((0, len(self.classes))), *parts])

    def _computed(self, documents: Any, wanted: list[str]) -> Iterator[dict[str, Column]]:
        model = self._steps
        is_one = type(documents) is list and len(documents) == 1
        if is_one and (columns := model.start_one(documents[0])):
            yield model.complete(columns, wanted)
            return
        texts, side = as_model_input(documents, model)
        for chunk in texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]:
            rows = max(1, min(len(chunk) * _BATCH_BYTES // max(chunk.nbytes, 1), _BATCH_ROWS))
            for first in range(0, len(chunk), rows):
                beside = None if side is None else side.slice(first, rows)
                yield model.complete(model.start(chunk.slice(first, rows), beside), wanted)


def load(directory: str | os.PathLike[str]) -> Predictor:
    """Open a run's output folder, or a saved `FeatBoostModel`."""
    folder = find_model(local_location(directory))
    import_steps()
    steps = load_model(folder)
    fillings = steps.fillings.items()
    return _with_pools(
        steps, {at: load_local_pool(s, pool_folder(folder, at)) for at, s in fillings}
    )


def _with_pools(steps: Model, pools: dict[int, Any]) -> Predictor:
    for place, step in steps.fillings.items():
        step.with_pool(pools[place])
    return Predictor(steps)
