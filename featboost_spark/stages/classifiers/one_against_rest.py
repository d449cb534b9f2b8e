"""One-against-rest linear SVMs with the squared hinge loss, by dual coordinate descent.

The method is that of Hsieh et al. (2008). Sixteen classes share each pass over the rows, and each
has its own shrinking and stopping, so that a class's result does not depend on its company.

Every row moves the intercept, which slows plain descent severalfold. So within a pass the intercept
follows the dual variables only at a `pace`, and catches up between passes. This is the method of
multipliers, and it has the same solution.
"""

import numpy as np
from scipy import sparse

from featboost_spark.core.compiled import compiled
from featboost_spark.core.lanes import (
    LANES,
    add_row,
    add_scaled,
    multiply_row,
    prefetch,
    zero_lanes,
)
from featboost_spark.core.target import Labels
from featboost_spark.core.vectors import csr_arrays, one_hot

MOST_PASSES = 1000
_LEAST_PACE = 0.04
_BITS = 1 << np.arange(LANES, dtype=np.int32)


def fit_one_against_rest(
    rows: sparse.csr_matrix,
    labels: Labels,
    classes: np.ndarray,
    cost: float,
    class_weights: np.ndarray,
    seed: int,
    tolerance: float = 0.05,
    start: np.ndarray | None = None,
    dual: np.ndarray | None = None,
    most_passes: int = MOST_PASSES,
) -> np.ndarray:
    """Weights, float32[features + 1, len(classes)]; the last row is the intercept.

    `labels` are class indices, or a matrix of several labels a row.

    As in scikit-learn's LinearSVC, a class's weight multiplies the cost of its own rows, and with
    two classes the other rows take their weight too. A class stops when no projected gradient
    exceeds `tolerance`. The descent goes on from the weights `start` and from `dual`,
    [rows, len(classes)], which is updated in place. Whatever part of `start` the dual variables
    do not account for is the centre from which the penalty is measured.
    """
    count, width = rows.shape
    matrix = csr_arrays(rows)
    # A caller that keeps the dual variables needs an intercept that never lags behind them.
    pace = np.float32(1 if dual is not None else max(_LEAST_PACE, (1 + cost * count) ** -0.5))
    norms = _squared_norms(matrix[0], matrix[2]) + pace
    members = one_hot(labels, len(class_weights))
    own_ridge = 0.5 / (cost * np.asarray(class_weights, np.float64))
    is_binary = len(class_weights) == 2 and isinstance(labels, np.ndarray)
    ridges = np.stack(
        [own_ridge[::-1] if is_binary else np.full_like(own_ridge, 0.5 / cost), own_ridge]
    )

    result = np.empty((width + 1, len(classes)), np.float32)
    for first in range(0, len(classes), LANES):
        group = slice(first, first + LANES)
        used = len(classes[group])
        lane_ridges, bits = np.ones((2, LANES), np.float32), np.zeros(len(class_weights))
        lane_ridges[:, :used], bits[classes[group]] = (
            ridges[:, classes[group]],
            1 << np.arange(used),
        )
        weights, alphas = zero_lanes(width + 1), zero_lanes(count)
        if start is not None:
            weights[:, :used] = start[:, group]
        if dual is not None:
            alphas[:, :used] = dual[:, group]
        problem = (*matrix, norms, (members @ bits).astype(np.int32), lane_ridges)
        _descend(problem, pace, weights, alphas, used, seed, tolerance, most_passes)
        result[:, group] = weights[:, :used]
        if dual is not None:
            dual[:, group] = alphas[:, :used]
    return result


def _descend(
    problem: tuple[np.ndarray, ...],
    pace: np.float32,
    weights: np.ndarray,
    alphas: np.ndarray,
    used: int,
    seed: int,
    tolerance: float,
    most_passes: int,
) -> None:
    """Passes in random order, until every lane has met the tolerance on all of its rows."""
    random = np.random.default_rng(seed)
    running = (1 << used) - 1
    awake = np.full(len(alphas), running, np.int32)  # One bit a lane.
    limits = np.full(LANES, np.inf, np.float32)
    scratch, lag = zero_lanes(1), np.zeros(LANES, np.float32)
    for _ in range(most_passes):
        saw_all = int(np.bitwise_and.reduce(awake, initial=running))
        worst = np.zeros(LANES, np.float32)
        order = random.permutation(len(alphas))
        before = weights[-1].copy()
        _sweep(*problem, pace, order, awake, limits, weights, alphas, worst, scratch)
        lag += (weights[-1] - before) * (1 / pace - 1)
        gained = pace * lag * (running & _BITS > 0)
        weights[-1] += gained
        lag -= gained
        worst = np.maximum(worst, abs(gained))
        settled = int(_BITS[worst <= tolerance].sum())
        running &= ~(settled & saw_all)
        if not running:
            return
        awake |= settled
        awake &= running
        limits = worst


@compiled
def _squared_norms(starts: np.ndarray, values: np.ndarray) -> np.ndarray:
    norms = np.empty(len(starts) - 1, np.float32)
    for row in range(len(norms)):
        total = 0.0
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total += values[at] * values[at]
        norms[row] = total
    return norms


@compiled
def _sweep(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    norms: np.ndarray,
    positive: np.ndarray,  # For each row, a bit for each lane whose class it has.
    ridges: np.ndarray,  # [the rest or the class's own rows, lane]
    pace: np.float32,
    order: np.ndarray,
    awake: np.ndarray,
    limits: np.ndarray,
    weights: np.ndarray,
    alphas: np.ndarray,
    worst: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """One pass. A row goes to sleep for a lane where it lies beyond the margin by its limit."""
    intercept = len(weights) - 1
    zero, one = np.float32(0), np.float32(1)
    for turn, row in enumerate(order):
        # In random order, waiting for rows to arrive from memory would take half the time.
        if turn + 2 < len(order):
            prefetch(starts, order[turn + 2])
            prefetch(awake, order[turn + 2])
            following = order[turn + 1]
            if awake[following]:
                prefetch(alphas, following * LANES)
                for ahead in range(starts[following], starts[following + 1], LANES):
                    prefetch(columns, ahead)
                    prefetch(values, ahead)
        lanes = awake[row]
        if lanes == 0:
            continue
        first, last = starts[row], starts[row + 1]
        multiply_row(scratch, weights, columns, values, first, last)
        add_scaled(scratch, 0, weights, intercept, one)

        # Without branches, so that the compiler does all the lanes at once.
        own_lanes, asleep, moved = positive[row], np.int32(0), False
        for lane in range(LANES):
            bit = _BITS[lane]
            sign = one if own_lanes & bit else -one
            ridge = ridges[1, lane] if own_lanes & bit else ridges[0, lane]
            alpha = alphas[row, lane]
            gradient = sign * scratch[0, lane] - one + ridge * alpha
            is_awake, rests = lanes & bit != 0, (alpha == zero) & (gradient >= zero)
            moves = is_awake & ~rests
            asleep |= bit if is_awake & rests & (gradient > limits[lane]) else np.int32(0)
            worst[lane] = max(worst[lane], abs(gradient) if moves else zero)
            new = max(alpha - gradient / (norms[row] + ridge), zero) if moves else alpha
            alphas[row, lane], scratch[0, lane] = new, sign * (new - alpha)
            moved |= moves
        awake[row] = lanes & ~asleep
        if moved:
            add_row(weights, scratch, columns, values, first, last)
            add_scaled(weights, intercept, scratch, 0, pace)
