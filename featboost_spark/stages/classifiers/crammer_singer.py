"""Crammer and Singer's multiclass SVM, by the sequential dual method of Keerthi et al. (2008)."""

import numpy as np
from scipy import sparse

from featboost_spark.core.compiled import compiled
from featboost_spark.core.lanes import LANES, add_scaled, zero_lanes
from featboost_spark.core.vectors import csr_arrays

MOST_PASSES = 1000


def fit_crammer_singer(
    rows: sparse.csr_matrix,
    labels: np.ndarray,
    cost: float,
    class_weights: np.ndarray,
    seed: int,
    tolerance: float = 0.02,
    start: np.ndarray | None = None,
    dual: np.ndarray | None = None,
    most_passes: int = MOST_PASSES,
) -> np.ndarray:
    """Weights, float32[features + 1, classes]; the last row is the intercept.

    It stops when the duality gap is within `tolerance` of the sum of the dual variables. The
    descent goes on from the weights `start` and from `dual`, float32[rows, classes], which is
    updated in place.
    """
    (count, width), classes = rows.shape, len(class_weights)
    groups = -(-classes // LANES)
    lanes = zero_lanes((width + 1) * groups)
    weights = lanes.reshape(width + 1, -1)[:, :classes]
    if start is not None:
        weights[:] = start
    problem = (
        *csr_arrays(rows),
        np.require(labels, np.int32, ["C", "W"]),
        cost * np.asarray(class_weights, np.float64),
    )
    dual = np.zeros((count, classes), np.float32) if dual is None else dual
    scratch = zero_lanes(groups), np.empty(classes), np.empty(groups, np.int64)
    random, gaps = np.random.default_rng(seed), np.zeros(count)
    unsettled = everyone = np.arange(count)
    for number in range(1, most_passes + 1):
        _sweep(*problem, random.permutation(unsettled), lanes, dual, gaps, *scratch)
        close = gaps.sum() <= tolerance * dual[everyone, labels].sum(dtype=np.float64)
        if close and len(unsettled) == count:
            break
        # Rows that were at their optimum sit out, until the next pass over all of them.
        unsettled = everyone if close or number % 3 == 0 else unsettled[gaps[unsettled] > 1e-6]
    return np.ascontiguousarray(weights)


@compiled
def _sweep(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    dual: np.ndarray,
    gaps: np.ndarray,
    scratch: np.ndarray,
    levels: np.ndarray,
    moved: np.ndarray,
) -> None:
    """One pass, which solves each row's dual variables exactly and notes the gap it closed."""
    groups, classes, one = len(scratch), len(costs), np.float32(1)
    intercept = len(weights) - groups
    for row in order:
        for group in range(groups):
            for lane in range(LANES):
                scratch[group, lane] = weights[intercept + group, lane]
        norm = 1.0
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            first, value = columns[at] * groups, values[at]
            norm += value * value
            for group in range(groups):
                add_scaled(scratch, group, weights, first + group, value)

        own, cost = labels[row], costs[labels[row]]
        steepest, gap = -np.inf, 0.0
        for label in range(classes):
            gradient = scratch[label // LANES, label % LANES] + (label != own) * 1.0
            slack = cost * (label == own) - dual[row, label]
            steepest = max(steepest, gradient)
            gap -= slack * gradient
            levels[label] = gradient + norm * slack
        gaps[row] = gap + cost * steepest
        if gaps[row] <= 1e-6:
            continue

        # The level above which norm * cost lies, by Michelot's iteration, which needs no sort.
        level, above = steepest - norm * cost, classes + 1
        while True:
            total, count = 0.0, 0
            for label in range(classes):
                if levels[label] > level:
                    total += levels[label]
                    count += 1
            if count >= above or count == 0:
                break
            level, above = (total - norm * cost) / count, count

        changed = 0
        for label in range(classes):
            alpha = np.float32(cost * (label == own) - max(levels[label] - level, 0.0) / norm)
            group, step = label // LANES, alpha - dual[row, label]
            scratch[group, label % LANES], dual[row, label] = step, alpha
            if step != 0 and (changed == 0 or moved[changed - 1] != group):
                moved[changed] = group
                changed += 1
        for place in range(changed):
            group = moved[place]
            add_scaled(weights, intercept + group, scratch, group, one)
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                add_scaled(weights, columns[at] * groups + group, scratch, group, values[at])
