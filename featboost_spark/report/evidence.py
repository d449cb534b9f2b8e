"""What the report shows beyond the metrics. None of it grows with the corpus."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

MOST_CLASSES = 200  # Listed on the page. metrics.json has them all.
EXCERPT = 400  # Characters of a document.
CANDIDATE_EXCERPT = 120


class Feature(NamedTuple):
    """One feature of one document."""

    name: str
    value: float
    contribution: float | None  # To the predicted class's score.
    filled: bool


class Candidate(NamedTuple):
    """One of an example's most similar documents."""

    id: str
    weight: float
    label: str | None = None
    text: str | None = None  # None where several documents have this id.


@dataclass(frozen=True)
class Example:
    """A quoted document, with its prediction and its weightiest features."""

    id: str
    split: str
    label: str | None
    prediction: str | None
    text: str
    present: int  # Non-zero features.
    features: list[Feature]
    filled: int | None = None  # None where the recipe fills nothing.
    filled_features: list[Feature] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    probability: float | None = None  # Of the prediction, where the model has probabilities.


class ClassTerms(NamedTuple):
    """The single words and the phrases that set a class or a group apart."""

    label: str
    terms: list[str]
    phrases: list[str]


class Group(NamedTuple):
    """Similar documents of a corpus without labels."""

    share: float  # Of the sampled documents.
    terms: list[str]
    typical_id: str
    typical_text: str


class MapAxis(NamedTuple):
    """The features that pull a document to each end of one of the map's directions."""

    low: list[str]
    high: list[str]


class FeatureMap(NamedTuple):
    """A sample of documents on two directions of the feature space."""

    points: np.ndarray  # [rows, 2]
    labels: np.ndarray  # Class indices or, without classes, group numbers. -1 for neither.
    classes: list[int]  # Those that chose the directions.
    axes: list[MapAxis]
    test_only: bool


@dataclass(frozen=True)
class Evidence:
    """Everything on a page that is not in metrics.json."""

    kinds: dict[str, int] = field(default_factory=dict)  # How many features are of each kind.
    commonest: list[str] = field(default_factory=list)  # Features, where there are no classes.
    groups: list[Group] = field(default_factory=list)  # Likewise. The largest comes first.
    class_terms: list[ClassTerms] = field(default_factory=list)
    map: FeatureMap | None = None
    examples: list[Example] = field(default_factory=list)
    errors: list[Example] = field(default_factory=list)
    unfamiliar: list[Example] = field(default_factory=list)  # In an evaluation.
