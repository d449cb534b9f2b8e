"""AdaBoost.MH on stumps with real-valued votes (Schapire and Singer, 1999)."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from featboost_spark.core.compiled import vectorised
from featboost_spark.core.target import Labels
from featboost_spark.core.vectors import csr_arrays, one_hot
from featboost_spark.stages.classifiers.steps import StumpClassifier

CUTS = 32  # The most thresholds tried on each side of zero, for one feature.
_TIE = 1e-9  # A later stump must be better by this much.


def pair_weights(scores: np.ndarray, labels: Labels, class_weights: np.ndarray) -> np.ndarray:
    """The weight of each (row, class) pair after stumps with these scores, not normalised."""
    own = one_hot(labels, len(class_weights)).toarray() > 0
    # A row weighs as its heaviest class does, and one without any as the lightest.
    row_weights = np.where(own, class_weights, class_weights.min()).max(axis=1, keepdims=True)
    return row_weights * np.exp(np.where(own, -scores, scores).clip(-300, 300))


def boost(
    rows: sparse.csr_matrix, labels: Labels, weights: np.ndarray, rounds: int
) -> StumpClassifier:
    """So many stumps, from these `pair_weights`."""
    count, classes = weights.shape
    starts, members, sizes = _sorted_columns(rows)
    # `positive` has an entry for each (owner, label) pair that holds; `negative` has the others.
    label_starts, labels, _ = csr_arrays(one_hot(labels, classes))
    owners = np.repeat(np.arange(count), np.diff(label_starts))
    positive = weights[owners, labels] / weights.sum()
    negative = (weights / weights.sum()).astype(np.float32)
    negative[owners, labels] = 0
    smoothing = 1 / weights.size

    def totals(which: np.ndarray | slice, pairs: np.ndarray | slice) -> np.ndarray:
        own = np.bincount(labels[pairs], positive[pairs], classes)
        return np.stack([own, negative[which].sum(axis=0, dtype=np.float64)])

    columns, thresholds = np.zeros(rounds, np.int32), np.zeros(rounds)
    votes, intercepts = np.zeros((rounds, classes)), np.zeros(classes)
    scratch = np.empty((2, classes))
    for stump in range(rounds):
        whole = totals(slice(None), slice(None))
        # No stump gains more than the sum of this over its rows, which rules out rare features.
        ratios = np.sqrt((whole[0] + 1e-30) / (whole[1] + 1e-30))
        reach = np.bincount(owners, positive / ratios[labels], count) + negative @ ratios.astype(
            np.float32
        )
        column, end = _best_cut(
            starts, members, sizes, label_starts, labels, positive, negative, whole, reach, scratch
        )
        chosen = members[starts[column] : end]
        lengths = label_starts[chosen + 1] - label_starts[chosen]
        pairs = np.repeat(label_starts[chosen + 1] - lengths.cumsum(), lengths) + np.arange(
            lengths.sum()
        )
        inside = totals(chosen, pairs)
        sides = np.stack([np.maximum(whole - inside, 0), inside])
        vote = _votes(sides, smoothing)
        growth = np.exp(vote)
        remaining = (sides[:, 0] / growth + sides[:, 1] * growth).sum()
        positive /= (growth[0] * remaining)[labels]
        positive[pairs] *= (growth[0] / growth[1])[labels[pairs]]
        negative *= (growth[0] / remaining).astype(np.float32)
        negative[chosen] *= (growth[1] / growth[0]).astype(np.float32)

        columns[stump], votes[stump] = column, vote[1] - vote[0]
        intercepts += vote[0]
        if len(chosen) == 0:  # No split helps, so this stump never fires.
            thresholds[stump] = np.inf
        elif end < starts[column + 1]:
            thresholds[stump] = (float(sizes[end - 1]) + float(sizes[end])) / 2
    signs = (1 - 2 * (columns % 2)).astype(np.int8)
    return StumpClassifier(rows.shape[1], columns // 2, signs, thresholds, votes, intercepts)


def pattern_weights(
    stumps: StumpClassifier, rows: sparse.csr_matrix, labels: Labels, weights: np.ndarray
) -> np.ndarray:
    """Summed pair weights, [set of the stumps that fire, own class or not, class]."""
    count, classes = weights.shape
    patterns = stumps.fired(rows) @ (1 << np.arange(len(stumps.features)))
    own = one_hot(labels, classes).toarray() > 0
    members = sparse.csr_matrix(
        (np.ones(count), (patterns, np.arange(count))), shape=(1 << len(stumps.features), count)
    )
    return np.stack([members @ (weights * own), members @ (weights * ~own)], axis=1)


def revote(stumps: StumpClassifier, sums: np.ndarray, pairs: int) -> tuple[StumpClassifier, float]:
    """The stumps with the votes that `pattern_weights` give them, and the weight that remains."""
    votes, intercepts = np.zeros_like(stumps.votes), np.zeros_like(stumps.intercepts)
    for stump in range(len(votes)):
        side = np.arange(len(sums)) >> stump & 1
        sides = np.stack([sums[side == 0].sum(axis=0), sums[side == 1].sum(axis=0)])
        vote = _votes(sides, sums.sum() / pairs)
        sums = sums * np.exp(np.stack([-vote, vote], axis=1))[side]
        votes[stump] = vote[1] - vote[0]
        intercepts += vote[0]
    return replace(stumps, votes=votes, intercepts=intercepts), float(sums.sum())


def _votes(sides: np.ndarray, smoothing: float) -> np.ndarray:
    """[side, class], from the weights [side, own class or not, class]."""
    return 0.5 * np.log((sides[:, 0] + smoothing) / (sides[:, 1] + smoothing))


def _sorted_columns(rows: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Feature j's positive values as column 2j and its negative ones as 2j + 1, largest first."""
    halves = (np.abs(rows.data, dtype=np.float32), 2 * rows.indices + (rows.data < 0), rows.indptr)
    matrix = sparse.csr_matrix(halves, shape=(rows.shape[0], 2 * rows.shape[1])).tocsc()
    matrix.eliminate_zeros()
    keys = np.repeat(np.arange(matrix.shape[1], dtype=np.int64) << 32, np.diff(matrix.indptr))
    keys -= matrix.data.view(np.int32)  # Positive floats are in the order of their bits.
    order = np.argsort(keys, kind="stable")
    return (
        matrix.indptr.astype(np.int64),
        matrix.indices[order].astype(np.int32),
        matrix.data[order],
    )


@vectorised
def _best_cut(
    starts: np.ndarray,
    members: np.ndarray,
    sizes: np.ndarray,
    label_starts: np.ndarray,
    labels: np.ndarray,
    positive: np.ndarray,
    negative: np.ndarray,
    whole: np.ndarray,
    reach: np.ndarray,
    inside: np.ndarray,
) -> tuple[int, int]:
    """The column, and the end of its leading rows, whose split has the least Z."""
    classes, unsplit = np.uint64(negative.shape[1]), 0.0
    for label in range(classes):
        unsplit += np.sqrt(whole[0, label] * whole[1, label])
    least, best_column, best_end = unsplit, 0, 0
    for column in range(len(starts) - 1):
        first, last = starts[column], starts[column + 1]
        most_gain, needed = 0.0, unsplit - least
        for at in range(first, last):
            most_gain += reach[np.uint32(members[np.uint64(at)])]
            if most_gain > needed:
                break
        if most_gain <= needed:
            continue
        for label in range(classes):
            inside[0, label] = inside[1, label] = 0.0
        stride = (last - first + CUTS - 1) // CUTS
        due = first + stride
        for end in range(first + 1, last + 1):
            row = np.uint32(members[np.uint64(end - 1)])
            for pair in range(np.uint64(label_starts[row]), np.uint64(label_starts[row + 1])):
                inside[0, np.uint32(labels[pair])] += positive[pair]
            for label in range(classes):
                inside[1, label] += negative[row, label]
            if end < last and (end < due or sizes[end] == sizes[end - 1]):
                continue
            due, half_z = end + stride, 0.0
            for label in range(classes):
                own, rest = inside[0, label], inside[1, label]
                outside = (whole[0, label] - own) * (whole[1, label] - rest)
                half_z += np.sqrt(own * rest) + np.sqrt(max(outside, 0.0))
            if half_z < least - _TIE:
                least, best_column, best_end = half_z, column, end
    return best_column, best_end
