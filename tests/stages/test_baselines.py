import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import mutual_info_score
from sklearn.metrics.pairwise import cosine_similarity

from featboost_spark.core.block import TRAIN, UNIT, Block
from featboost_spark.core.target import Target
from featboost_spark.engine.blocks import Blocks
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.information_gain.estimator import InformationGainSelector
from featboost_spark.stages.inner_product.estimator import InnerProductFilling
from tests.helpers import dataset_of


def blocks_of(spark, rows, labels):
    units = np.arange(len(labels), dtype=np.uint64)
    whole = Block(0, TRAIN, {"features": sparse.csr_matrix(rows), "label": labels, UNIT: units})
    blocks = [Block(number, TRAIN, part.columns) for number, part in whole.split(units % 2)]
    return Blocks(dataset_of(spark, blocks, 2), frozenset(whole.columns), Target.numbered(3), 2)


def noise(count, width, density):
    random = np.random.default_rng(0)
    rows = random.random((count, width)) * (random.random((count, width)) < density)
    return rows, random.integers(0, 3, count).astype(np.int32)


def test_gains_equal_scikit_learns_mutual_information(spark):
    rows, labels = noise(90, 30, 0.2)
    rows[:, 0], rows[:, 1] = 0, 1
    step = InformationGainSelector(size=30).fit_blocks(blocks_of(spark, rows, labels)).step
    expected = [mutual_info_score(labels, rows[:, at] != 0) / np.log(2) for at in step.columns]
    np.testing.assert_allclose(step.statistics["information_gain"], expected, atol=1e-10)
    assert (np.diff(expected) < 1e-10).all()


def test_validation_keeps_the_few_columns_that_matter(spark):
    rows, labels = noise(300, 100, 0.3)
    rows[:, 40:42] = np.eye(3)[labels, :2]
    model = InformationGainSelector().fit_blocks(blocks_of(spark, rows, labels))
    assert sorted(model.step.columns) == [40, 41]


def test_validation_is_at_chance_on_random_labels(spark):
    rows, labels = noise(500, 4000, 0.02)
    model = InformationGainSelector().fit_blocks(blocks_of(spark, rows, labels))
    assert max(trial["macro_f1"] for trial in model.findings["trials"]) < 0.46


def test_inner_product_filling_equals_its_formula(spark):
    rows, labels = noise(200, 15, 0.15)
    assert not rows.any(axis=1).all()
    step = InnerProductFilling().fit_blocks(blocks_of(spark, rows, labels)).step
    weights = cosine_similarity(rows)
    means = weights @ rows / np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
    np.testing.assert_allclose(step.apply(rows), np.where(rows > 0, rows, means), atol=1e-6)


def test_inner_product_filling_refuses_a_result_past_its_limit(spark):
    data = blocks_of(spark, sparse.csr_matrix((300, 10**6)), np.zeros(300, np.int32))
    with pytest.raises(FeatBoostError, match="not 300 times 1,000,000"):
        InnerProductFilling().fit_blocks(data)
