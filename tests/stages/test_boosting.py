import numpy as np
import pytest
from scipy import sparse

from featboost_spark.stages.classifiers.boosting import (
    CUTS,
    boost,
    pair_weights,
    pattern_weights,
    revote,
)


def problem(seed, count, classes, density):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(count, 12)) * (random.random((count, 12)) < density)
    rows = rows.astype(np.float32)
    labels = (rows[:, :classes] + random.normal(size=(count, classes))).argmax(axis=1)
    return rows, labels.astype(np.int32), random.uniform(0.5, 2, classes)


def plain_adaboost_mh(rows, labels, class_weights, rounds):
    """Schapire and Singer's algorithm, trying every threshold of every feature."""
    is_single = labels.ndim == 1
    targets = np.where(
        labels[:, None] == np.arange(len(class_weights)) if is_single else labels, 1, -1
    )
    weights, scores = (class_weights[labels, None] if is_single else 1) * np.ones(targets.shape), 0
    for _ in range(rounds):
        weights /= weights.sum()
        least = np.inf
        for column in rows.T:
            for threshold in np.unique(column):
                sides = np.array([column <= threshold, column > threshold])
                own, rest = sides @ (weights * (targets > 0)), sides @ (weights * (targets < 0))
                if (z := np.sqrt(own * rest).sum()) < least - 1e-12:  # A tie goes to the first.
                    least = z
                    votes = sides.T @ np.log((own + 1 / weights.size) / (rest + 1 / weights.size))
        scores += votes / 2
        weights *= np.exp(-targets * votes / 2)
    return scores


def boosted(rows, labels, class_weights, rounds):
    weights = pair_weights(np.zeros((len(labels), len(class_weights))), labels, class_weights)
    return boost(sparse.csr_matrix(rows), labels, weights, rounds), weights


@pytest.mark.parametrize(
    ("count", "classes", "density"), [(40, 2, 1), (45, 3, 1), (150, 5, 0.25), (400, 4, 0.04)]
)
def test_scores_equal_a_plain_reference(count, classes, density):
    rows, labels, class_weights = problem(count, count, classes, density)
    assert max((rows > 0).sum(axis=0).max(), (rows < 0).sum(axis=0).max()) <= CUTS
    stumps, _ = boosted(rows, labels, class_weights, 25)
    expected = plain_adaboost_mh(rows, labels, class_weights, 25)
    np.testing.assert_allclose(stumps.scores(rows), expected, atol=1e-4)
    np.testing.assert_array_equal(stumps.scores(sparse.csr_matrix(rows)), stumps.scores(rows))


def test_several_labels_a_row_equal_the_plain_reference():
    rows, _, _ = problem(0, 40, 3, 1)
    labels = rows[:, :3] + np.random.default_rng(0).normal(size=(40, 3)) > 0.3
    matrix, alike = sparse.csr_matrix(labels, dtype=np.float32), np.ones(3)
    stumps = boost(
        sparse.csr_matrix(rows), matrix, pair_weights(np.zeros((40, 3)), matrix, alike), 15
    )
    np.testing.assert_allclose(
        stumps.scores(rows), plain_adaboost_mh(rows, labels, alike, 15), atol=1e-4
    )


def test_equal_values_are_never_parted():
    rows, labels, class_weights = problem(0, 300, 3, 0.6)
    rows = rows.round()
    stumps, _ = boosted(rows, labels, class_weights, 8)
    expected = plain_adaboost_mh(rows, labels, class_weights, 8)
    np.testing.assert_allclose(stumps.scores(rows), expected, atol=1e-4)


def test_votes_from_summed_patterns_equal_boostings_own():
    rows, labels, class_weights = problem(1, 200, 3, 0.5)
    stumps, weights = boosted(rows, labels, class_weights, 6)
    sums = pattern_weights(stumps, sparse.csr_matrix(rows), labels, weights)
    again, remaining = revote(stumps, sums, weights.size)
    np.testing.assert_allclose(again.scores(rows), stumps.scores(rows), atol=1e-5)
    assert remaining == pytest.approx(pair_weights(again.scores(rows), labels, class_weights).sum())


def test_without_features_the_largest_class_wins():
    stumps, _ = boosted(np.zeros((5, 3), np.float32), np.array([0, 1, 1, 1, 2]), np.ones(3), 4)
    assert stumps.apply(np.eye(3))[0].tolist() == [1, 1, 1]
