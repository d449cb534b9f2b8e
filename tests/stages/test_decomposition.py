import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from featboost_spark.core.keep_columns import KeepColumns
from featboost_spark.core.moments import Moments, Standardiser
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.pca.decomposition import decompose_matrix
from featboost_spark.stages.pca.steps import Projection


def test_moments_of_mixed_blocks_give_cronbachs_alpha():
    random = np.random.default_rng(0)
    rows = (random.normal(size=(60, 1)) + random.normal(size=(60, 8))).clip(0)
    moments = Moments.of(rows[:25]) + Moments.of(sparse.csr_matrix(rows[25:]))
    covariance = np.cov(rows.T)
    np.testing.assert_allclose(moments.variances, rows.var(axis=0))
    assert moments.cronbach_alpha() == pytest.approx(
        8 / 7 * (1 - covariance.trace() / covariance.sum())
    )
    assert Moments.of(np.eye(3)).cronbach_alpha() is None


@pytest.mark.parametrize("shape", [(200, 90), (90, 200)])
@pytest.mark.parametrize("density", [0.05, 1])
def test_a_column_with_a_huge_mean_and_spread_leaves_the_others_their_digits(shape, density):
    random = np.random.default_rng(0)
    rows = random.normal(size=shape) * (random.random(shape) < density)
    rows[:, 0] = 1.7e9 + 20 * random.normal(size=len(rows))
    standardiser = Standardiser.of(Moments.of(rows), scale=False)
    matrix = standardiser.apply(sparse.csr_matrix(rows), np.float32)
    values, axes = decompose_matrix(matrix, standardiser.remaining_means, 10, 12, 0, 2)
    exact = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False)[:10] ** 2
    np.testing.assert_allclose(values, exact, rtol=0.02)
    np.testing.assert_allclose(axes.T @ axes, np.eye(10), atol=1e-4)


def test_components_are_named_by_their_heaviest_terms_and_keep_their_numbers():
    axes = np.random.default_rng(0).normal(size=(9000, 3))
    order = np.argsort(-np.abs(axes[:, 2]))[:4]
    signs = np.sign(axes[order, 2] * axes[order[0], 2])
    step = Projection.of(axes, np.ones(9000), np.ones(9000), np.array([3.0, 2, 1]), 10)
    terms = pa.table({"name": [f"w{at}" for at in range(9000)]})
    (described,) = step.keep(np.array([2])).describe(terms).to_pylist()
    expected = " ".join(f"{'+' if s > 0 else '-'}w{at}" for s, at in zip(signs, order, strict=True))
    assert (described["name"], described["variance_share"]) == (f"pc3: {expected}", 0.1)
    rows = sparse.random(5, 9000, 0.01, "csr", random_state=0)
    np.testing.assert_allclose(step.keep(np.array([2])).apply(rows), step.apply(rows)[:, [2]])


def test_kept_columns_have_their_values_and_names():
    rows = np.arange(12.0).reshape(3, 4)
    step = KeepColumns(np.array([3, 1]), 4, pa.table({"merit": [0.9, 0.1]}))
    np.testing.assert_array_equal(step.apply(rows), rows[:, [3, 1]])
    np.testing.assert_array_equal(step.apply(sparse.csr_matrix(rows)).toarray(), rows[:, [3, 1]])
    assert step.describe(None).select(["name", "merit"]).to_pydict() == {
        "name": ["x3", "x1"],
        "merit": [0.9, 0.1],
    }
    with pytest.raises(FeatBoostError, match="sizes 4 and 3"):
        step.apply(rows[:, :3])
