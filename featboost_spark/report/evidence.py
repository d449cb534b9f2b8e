"""What the report shows beyond the metrics. None of it grows with the corpus."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

MOST_CLASSES = 200  # The largest classes are listed. metrics.json has them all.
EXCERPT = 400  # Characters of a document.
CANDIDATE_EXCERPT = 120


class Feature(NamedTuple):
    name: str
    value: float
    contribution: float | None  # To the predicted class's score.
    filled: bool


class Candidate(NamedTuple):
    id: str
    weight: float
    label: str | None = None
    text: str | None = None  # None where several documents have this id.


@dataclass(frozen=True)
class Example:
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
    lead: float | None = None  # Of the predicted class's score over the label's.


class ClassTerms(NamedTuple):
    label: str
    terms: list[str]
    phrases: list[str]


class MapAxis(NamedTuple):
    low: list[str]  # The features that pull a document to each end.
    high: list[str]


class FeatureMap(NamedTuple):
    points: np.ndarray  # [rows, 2]
    labels: np.ndarray  # Class indices, or -1.
    classes: list[int]  # Those that chose the directions.
    axes: list[MapAxis]
    test_only: bool


@dataclass(frozen=True)
class Evidence:
    kinds: dict[str, int] = field(default_factory=dict)  # How many features are of each kind.
    commonest: list[str] = field(default_factory=list)  # Features, where there are no classes.
    class_terms: list[ClassTerms] = field(default_factory=list)
    map: FeatureMap | None = None
    examples: list[Example] = field(default_factory=list)
    errors: list[Example] = field(default_factory=list)
