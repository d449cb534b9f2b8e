"""From labels as people type and export them to classes."""

import itertools
import json
import re
import shlex
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from featboost_spark.core.target import MAX_CLASSES, Target, label_key
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.columns import listed
from featboost_spark.validation.settings import LabelSettings

# What databases, spreadsheets and pandas write for a missing value, as `label_key` has it.
_MISSING = {
    *("nan", "null", "\\n", "<na>", "<null>", "(null)", "nat", "unlabelled", "unlabeled"),
    *("#n/a", "#na", "#null!", "#ref!", "#value!", "#name?", "#num!", "#div/0!"),
}
# These are real classes in some data. "none" in other cases than Python's nearly always is one.
_DOUBTFUL_KEYS, _DOUBTFUL_SPELLINGS = {"na", "n/a", "n.a.", "?"}, {"None"}

_NUMBER = re.compile(r"[-+$€£]?\s?\d*[.,]?\d+(e[-+]?\d+)?\s?%?", re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d\d(\d\d)?([T ]\d\d?:.*)?")
_JOINERS = ",;|+/ "
_MANY_VALUES = 20  # Ratings in half stars, and the like, have fewer.
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Classes:
    """The classes that some labels stand for."""

    target: Target
    counts: np.ndarray  # Rows of each class.
    merged: dict[str, list[str]]  # A class's other spellings, where it has any.


def is_missing(label: str, settings: LabelSettings) -> bool:
    """Whether a label means that its row has none."""
    key = label_key(label)
    if key in map(label_key, settings.unlabelled):
        return True
    return key in _MISSING and key not in map(label_key, settings.classes)


def require_unambiguous(labels: Counter[str], settings: LabelSettings) -> None:
    """Refuse a label that may be a class or a missing value, unless the settings say which."""
    declared = set(map(label_key, settings.classes))
    for label, rows in sorted(labels.items()):
        key = label_key(label)
        if (key in _DOUBTFUL_KEYS or label in _DOUBTFUL_SPELLINGS) and key not in declared:
            raise FeatBoostError(
                f"{rows:,} of the rows have the label {label!r}, which may be a class or a missing "
                f"value. If they are unlabelled, give --unlabelled {shlex.quote(label)}. If it is "
                f"a class, give --set {shlex.quote(f'labels.classes={json.dumps([label])}')}."
            )


def find_classes(
    labels: Counter[str], settings: LabelSettings, rows: int, several: bool = False
) -> Classes:
    """The sorted classes of labels with these counts, each under its commonest spelling.

    A column that cannot hold classes is refused, as when the `rows` nearly all differ.
    """
    spellings = defaultdict(list)
    for label in sorted(labels, key=lambda label: (-labels[label], label)):
        spellings[label_key(label) if settings.merge_spellings else label].append(label)
    groups = sorted(spellings.values())
    counts = np.array([sum(labels[label] for label in group) for group in groups], np.int64)
    names = [group[0] for group in groups]
    if not (several or settings.allow_joined):
        _require_unjoined(names)
    _require_classes(names, rows, settings)
    return Classes(Target(names, several), counts, {first: rest for first, *rest in groups if rest})


def _require_unjoined(names: list[str]) -> None:
    keys = set(map(label_key, names))
    for separator, name in itertools.product(_JOINERS, names):
        parts = set(map(label_key, name.split(separator))) - {""}
        if len(parts) > 1 and parts <= keys:
            raise FeatBoostError(
                f"The label {name!r} looks like several, since its parts are labels too. If it is, "
                f"give --label-separator {shlex.quote(separator)}. If it is one class, give --set "
                "labels.allow_joined=true."
            )


def _require_classes(names: list[str], rows: int, settings: LabelSettings) -> None:
    if not settings.allow_measurements and _are_measurements(names):
        examples = listed(names[1 :: len(names) // 3][:3])
        raise FeatBoostError(
            f"The label column is a measurement, not classes: it has {len(names):,} or more values "
            f"such as {examples}. Name another column with --label, or put the values in bands. "
            "If they are codes, give --set labels.allow_measurements=true."
        )
    if rows >= _MANY_VALUES and len(names) > _NEARLY_ALL * rows:
        raise FeatBoostError(
            f"The label column is nearly all distinct ({len(names):,} values among {rows:,} of its "
            "rows), like an id or a text. Name the classes with --label."
        )
    if len(names) > MAX_CLASSES:
        raise FeatBoostError(
            f"The label column has over {MAX_CLASSES:,} classes, which is the limit. "
            "Merge the rare ones, or name another column with --label."
        )


def _are_measurements(names: list[str]) -> bool:
    """Many dates, or many numbers of which a good part are not whole. Whole ones may be codes."""
    numbers = [name for name in names if _NUMBER.fullmatch(name)]
    dates = sum(bool(_DATE.fullmatch(name)) for name in names)
    fractions = sum(not name.lstrip("+-").isdecimal() for name in numbers)
    are_alike = max(len(numbers), dates) >= _NEARLY_ALL * len(names)
    return len(names) > _MANY_VALUES and are_alike and fractions + dates > len(names) / 4
