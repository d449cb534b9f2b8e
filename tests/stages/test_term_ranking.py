import numpy as np
from scipy import sparse, stats
from sklearn.preprocessing import normalize

from featboost_spark.stages.budget.steps import ScaledColumns
from featboost_spark.stages.budget.term_ranking import purity, rank_terms


def planted(classes=20, count=1000, width=300):
    """Column k is common in class k. The others are noise, and the last is empty."""
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=count)
    rows = (random.random((count, width)) < 0.05).astype(np.float32)
    rows[np.arange(count), labels] = random.random(count) < 0.8
    rows[:, -1] = 0
    return normalize(sparse.csr_matrix(rows)), labels


def test_purity_equals_its_formula():
    rows, labels = planted()
    counts = np.array([(rows[labels == label] > 0).toarray().sum(axis=0) for label in range(20)])
    sizes = counts.sum(axis=1, keepdims=True)
    entropy = stats.entropy(counts / sizes * sizes.mean() + 2 / 20, base=20)
    np.testing.assert_allclose(purity(rows, labels, 20), 1 - entropy, atol=2e-6)


def test_informative_terms_come_first_and_unused_ones_never():
    rows, labels = planted()
    ranking = rank_terms(rows, 3 * labels, 1000, seed=0)  # Some classes have no rows.
    assert set(ranking.columns[:20]) == set(range(20))
    assert sorted(ranking.columns) == list(range(299))
    assert ranking.scales[:20].min() > ranking.scales[20:].max()


def test_scaled_columns_equal_slicing_scaling_and_normalising():
    rows, _ = planted()
    columns, scales = np.array([40, 2, 299, 17]), np.array([0.5, 2, 1, 3])
    expected = 0.7 * normalize(rows.toarray()[:, columns] * scales)
    assert not expected.any(axis=1).all()
    for matrix in (rows, rows.toarray()):
        kept = ScaledColumns(columns, 300, scales, 0.7).apply(matrix)
        np.testing.assert_allclose(kept.toarray(), expected, atol=1e-6)
