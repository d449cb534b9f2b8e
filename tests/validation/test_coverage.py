import numpy as np
from sklearn.preprocessing import normalize

from featboost_spark.validation.coverage import representatives


def test_the_choice_is_that_of_plain_greedy_search():
    random = np.random.default_rng(0)
    points, known = (normalize(random.normal(size=(rows, 6))) for rows in (200, 5))
    weights, expected = random.random(200), []
    for _ in range(10):
        covered = (points @ np.vstack([known, points[expected]]).T).max(axis=1).clip(0)
        expected.append((np.maximum(points @ points.T, covered) @ weights).argmax())
    assert representatives(points, 10, weights, known).tolist() == expected


def test_every_cluster_without_a_known_point_gets_one_representative():
    random = np.random.default_rng(0)
    clusters = np.repeat(np.arange(40), random.integers(10, 40, 40))
    points = normalize(np.eye(40)[clusters] + random.normal(0, 0.02, (len(clusters), 40)))
    chosen = representatives(points, 30, np.ones(len(points)), np.eye(40)[:10])
    assert sorted(clusters[chosen]) == list(range(10, 40))


def test_no_point_is_chosen_twice_when_all_are_alike():
    chosen = representatives(np.zeros((4, 0)), 9, np.ones(4), np.zeros((0, 0)))
    assert chosen.tolist() == [0, 1, 2, 3]
