"""Signs that new labelled documents differ from those that a run was made from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import bdtr, ndtri, rel_entr

from featboost_spark.core.predictions import LEAST_FAMILIARITY

# The chance of a false sign, for each kind. A sign must also be large enough to matter.
_LEVEL = 0.01
_LEAST_ACCURACY_CHANGE = 0.02
_LEAST_CLASS_RATIO, _LEAST_TERM_RATIO, _LEAST_UNFAMILIAR_RATIO = 1.25, 2.0, 2.0
# A term that is commoner on one side by luck was likelier to be chosen, so it needs more rows.
_LEAST_TERM_ROWS, _LEAST_TERM_SHARE = 10, 0.02
_LISTED = 12

Shift = dict[str, Any]  # `name`, and its share `before` and `now`.


def accuracy_shift(before: dict[str, Any], now: dict[str, Any]) -> Shift | None:
    """A change of accuracy between two sets of scores, if it is beyond chance."""
    old, new = before["accuracy"], now["accuracy"]
    z = _z_scores(old, new, before["scored_rows"], now["scored_rows"])
    if z < -ndtri(_LEVEL / 2) or abs(new - old) < _LEAST_ACCURACY_CHANGE:
        return None
    return {"name": "accuracy", "before": old, "now": new}


def class_shifts(
    names: Sequence[str], before: np.ndarray, now: np.ndarray, rows_before: int, rows_now: int
) -> list[Shift]:
    """The classes whose share of the rows has changed, from those shares [classes]."""
    return _shifts(names, before, now, rows_before, rows_now, _LEAST_CLASS_RATIO)


def term_shifts(
    names: Sequence[str], before: np.ndarray, now: np.ndarray, rows_before: int, rows_now: int
) -> list[Shift]:
    """The terms that a very different share of the rows holds, from those shares [terms]."""
    rows = np.where(before > now, before * rows_before, now * rows_now)
    matters = (rows >= _LEAST_TERM_ROWS) & (np.maximum(before, now) >= _LEAST_TERM_SHARE)
    now = np.where(matters, now, before)
    return _shifts(names, before, now, rows_before, rows_now, _LEAST_TERM_RATIO)


def unfamiliar_shift(share: float, rows: int, held_out_rows: int) -> Shift | None:
    """A rise in the share of so many rows that lie below LEAST_FAMILIARITY.

    Familiarity is a rank among the run's `held_out_rows`, so that is also the usual share.
    """
    usual, now = np.array([[LEAST_FAMILIARITY], [max(share, LEAST_FAMILIARITY)]])
    found = _shifts(
        ["unfamiliar"], usual, now, max(held_out_rows, 1), rows, _LEAST_UNFAMILIAR_RATIO
    )
    return next(iter(found), None)


def missed_precisions(automation: list[dict[str, Any]], rows: int) -> list[dict[str, Any]]:
    """The entries of `automation`, measured on so many rows, that clearly miss their precision."""

    def is_missed(level: dict[str, Any]) -> bool:
        accepted = round(level["accepted_share"] * rows)
        right = round(accepted * (level["precision"] or 0))
        return accepted > 0 and bdtr(right, accepted, level["min_precision"]) < _LEVEL

    return list(filter(is_missed, automation))


def _shifts(
    names: Sequence[str],
    before: np.ndarray,
    now: np.ndarray,
    rows_before: int,
    rows_now: int,
    least_ratio: float,
) -> list[Shift]:
    """By a test of two proportions, with Bonferroni's correction for the number of names."""
    z = _z_scores(before, now, rows_before, rows_now)
    larger, smaller = np.maximum(before, now), np.minimum(before, now)
    is_clear = z >= -ndtri(_LEVEL / 2 / max(len(names), 1))
    is_large = (larger >= least_ratio * smaller) | (1 - smaller >= least_ratio * (1 - larger))
    found = np.flatnonzero(is_clear & is_large)
    return [
        {"name": names[at], "before": float(before[at]), "now": float(now[at])}
        for at in found[np.argsort(-z[found], kind="stable")[:_LISTED]]
    ]


def _z_scores(before: np.ndarray, now: np.ndarray, rows_before: int, rows_now: int) -> np.ndarray:
    """The root of the likelihood-ratio statistic, which holds better than Pearson's when rare."""
    pooled = (before * rows_before + now * rows_now) / (rows_before + rows_now)
    statistic = 2 * sum(
        rows * (rel_entr(shares, pooled) + rel_entr(1 - shares, 1 - pooled))
        for shares, rows in ((before, rows_before), (now, rows_now))
    )
    return np.sqrt(np.maximum(statistic, 0))
