import numpy as np
import pytest
from pyspark.ml.linalg import Vectors
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler, normalize

from featboost_spark.core.block import TEST, UNLABELLED, Block
from featboost_spark.core.target import Target
from featboost_spark.engine.blocks import Blocks
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.pca import distributed
from featboost_spark.stages.pca import estimator as pca
from featboost_spark.stages.pca.estimator import PrincipalComponents
from tests.helpers import dataset_of


def like_text(rows, width):
    random = np.random.default_rng(0)
    shares = 1 / np.arange(5, width + 5)
    counts = random.multinomial(30, shares / shares.sum(), rows)
    return sparse.csr_matrix(normalize(counts * np.log(np.arange(5, width + 5))))


def blocks_of(spark, matrix, partitions=2, extra=()):
    parts = np.array_split(np.arange(matrix.shape[0]), 7)
    blocks = [Block(n, UNLABELLED, {"features": matrix[rows]}) for n, rows in enumerate(parts)]
    dataset = dataset_of(spark, [*blocks, *extra], partitions)
    return Blocks(dataset, frozenset(["features"]), Target(), 8)


def test_mixed_dense_and_sparse_rows_get_scikit_learns_scores(spark):
    random = np.random.default_rng(0)
    rows = random.normal(size=(90, 6)) * (random.random((90, 6)) < 0.5) * np.arange(1, 7)
    rows[:, 0] += 1e6
    rows[:, 1] = 0.1
    vectors = [
        Vectors.dense(row) if at % 2 else Vectors.sparse(6, {i: v for i, v in enumerate(row) if v})
        for at, row in enumerate(rows)
    ]
    frame = spark.createDataFrame([(vector,) for vector in vectors], ["features"])
    model = PrincipalComponents(variance=0.7, scale=True).fit(frame)
    expected = PCA(0.7, svd_solver="full").fit_transform(StandardScaler().fit_transform(rows))
    scores = [row.components.toArray() for row in model.transform(frame).collect()]
    np.testing.assert_allclose(scores, expected, atol=1e-7)
    assert model.findings["decided_by"] == "variance"


@pytest.mark.parametrize(
    ("rows", "options"),
    [(400, {}), (1500, {"scale": True}), (400, {"slabValues": 3000})],
    ids=["wide", "tall and scaled", "on executors"],
)
def test_captures_the_exact_solvers_variance(spark, rows, options):
    matrix = like_text(rows, 1100)
    model = PrincipalComponents(components=40, **options).fit_blocks(blocks_of(spark, matrix))
    dense = StandardScaler(with_std="scale" in options).fit_transform(matrix.toarray())
    exact = PCA(40, svd_solver="full").fit(dense)
    scores = model.step.apply(matrix)
    variances = model.step.statistics["variance"].to_numpy()
    assert 0.99 < variances.sum() / exact.explained_variance_.sum() < 1.00001
    np.testing.assert_allclose(np.cov(scores.T), np.diag(variances), atol=1e-4 * variances[0])
    np.testing.assert_allclose(scores.mean(axis=0), 0, atol=1e-4)
    assert model.findings["variance_share"] == pytest.approx(
        exact.explained_variance_ratio_.sum(), rel=0.01
    )


@pytest.mark.parametrize("slab_values", [2000, 10**6])
def test_partitioning_and_test_rows_change_nothing(spark, slab_values, monkeypatch):
    monkeypatch.setattr(distributed, "_REDUCER_BYTES", 150_000)
    matrix = like_text(300, 1100)
    stage = PrincipalComponents(components=5, passes=0, slabValues=slab_values)
    one = stage.fit_blocks(blocks_of(spark, matrix, 1))
    held = Block(7, TEST, {"features": 9 * matrix[:20]})
    other = stage.fit_blocks(blocks_of(spark, matrix, 5, [held]))
    np.testing.assert_array_equal(one.step.weights, other.step.weights)


def test_findings_say_what_decided_the_count(spark):
    matrix = like_text(14, 1100)
    capped = PrincipalComponents(components=3, variance=0.9).fit_blocks(blocks_of(spark, matrix))
    assert (capped.findings["components"], capped.findings["decided_by"]) == (3, "cap")
    whole = PrincipalComponents().fit_blocks(blocks_of(spark, sparse.vstack([matrix] * 2).tocsr()))
    assert (whole.findings["components"], whole.findings["decided_by"]) == (13, "rank")
    assert whole.findings["variance_share"] == pytest.approx(1, abs=1e-5)


def test_equal_rows_and_too_many_weights_are_refused(spark, monkeypatch):
    with pytest.raises(FeatBoostError, match="rows that differ"):
        PrincipalComponents().fit_blocks(blocks_of(spark, np.full((20, 3), 0.1)))
    monkeypatch.setattr(pca, "MAX_WEIGHTS", 11_000)
    with pytest.raises(FeatBoostError, match="components to 10 or fewer"):
        PrincipalComponents().fit_blocks(blocks_of(spark, like_text(50, 1100)))
