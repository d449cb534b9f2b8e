from typing import get_args

import numpy as np
import pytest
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
from pyspark.ml.linalg import Vectors
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from featboost_spark.core.block import TRAIN, Block
from featboost_spark.core.target import Target
from featboost_spark.engine.blocks import Blocks
from featboost_spark.errors import FeatBoostError
from featboost_spark.recipes.settings import ClassifierName
from featboost_spark.stages.classifiers.estimator import CLASSIFIERS, classifier_for
from featboost_spark.stages.classifiers.settings import TrainingSettings
from tests.helpers import dataset_of

OWN = ["svm", "crammer-singer", "adaboost", "vsim"]
TWO_SHARDS = 160_000


def topics(classes, count=1200, test_count=6000):
    """Word counts from overlapping topics of unequal size: rows and labels, then the test's."""
    random = np.random.default_rng(classes)
    shares = random.dirichlet(np.ones(150), classes) + 1 / 150
    sizes = np.linspace(3, 1, classes)
    labels = random.choice(classes, count + test_count, p=sizes / sizes.sum()).astype(np.int32)
    counts = random.multinomial(18, normalize(shares, "l1")[labels])
    rows = sparse.csr_matrix(normalize(counts))
    return rows[:count], labels[:count], rows[count:], labels[count:]


def fit(spark, name, rows, labels, partitions=2, classes=None, **settings):
    blocks = [
        Block(number, TRAIN, {"features": rows[part], "label": labels[part]})
        for number, part in enumerate(np.array_split(np.arange(len(labels)), 4))
    ]
    blocks[1].columns["features"] = blocks[1]["features"].toarray()
    dataset = dataset_of(spark, blocks[:: 1 if partitions == 2 else -1], partitions)
    data = Blocks(
        dataset, frozenset(blocks[0].columns), Target.numbered(classes or int(labels.max()) + 1), 4
    )
    return classifier_for(name, TrainingSettings(**settings)).fit_blocks(data).step


def test_every_name_has_a_classifier():
    assert set(CLASSIFIERS) == set(get_args(ClassifierName))


@pytest.mark.parametrize("task_bytes", [10**8, TWO_SHARDS])
@pytest.mark.parametrize(("name", "classes"), [("svm", 2), ("svm", 17), ("crammer-singer", 4)])
def test_svms_are_within_half_a_point_of_scikit_learns(spark, name, classes, task_bytes):
    rows, labels, test_rows, test_labels = topics(classes)
    options = {"class_weight": "balanced"} if name == "svm" else {"multi_class": "crammer_singer"}
    reference = LinearSVC(C=0.5, **options).fit(rows, labels)
    power = float(name == "svm")
    step = fit(spark, name, rows, labels, cost=0.5, class_weight_power=power, task_bytes=task_bytes)
    predicted = step.apply(test_rows)[0]
    assert np.mean(predicted == reference.predict(test_rows)) > 0.96
    expected = reference.score(test_rows, test_labels)
    assert np.mean(predicted == test_labels) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("name", OWN)
def test_sharded_training_does_not_depend_on_the_partitioning(spark, name):
    rows, labels, _, _ = topics(3)
    settings = {"task_bytes": TWO_SHARDS, "most_iterations": 2, "rounds": 12}
    one, other = (fit(spark, name, rows, labels, parts, **settings) for parts in (2, 3))
    np.testing.assert_array_equal(one.scores(rows), other.scores(rows))


def test_boosting_on_samples_comes_close_to_boosting_on_all_rows(spark):
    rows, labels, test_rows, test_labels = topics(3, count=3000)
    whole, sampled = (
        np.mean(step.apply(test_rows)[0] == test_labels)
        for size in (10**8, TWO_SHARDS)
        for step in [fit(spark, "adaboost", rows, labels, rounds=40, task_bytes=size)]
    )
    assert sampled > whole - 0.03 > 0.6


@pytest.mark.parametrize("name", OWN)
def test_a_class_without_rows_is_never_predicted_and_scores_are_explained(spark, name):
    rows, labels, test_rows, _ = topics(3, test_count=200)
    step = fit(spark, name, rows, labels * 2 + 1, classes=7, rounds=30)
    predicted, scores = step.apply(sparse.vstack([test_rows, -5 * test_rows], format="csr"))
    assert set(predicted) == {1, 3, 5}
    assert predicted.dtype == np.int32
    empty = step.scores(np.zeros((1, rows.shape[1])))[0, 3]
    assert step.contributions(test_rows[0], 3).sum() + empty == pytest.approx(scores[0, 3])
    with pytest.raises(FeatBoostError, match="150 features, not 4"):
        step.apply(np.zeros((1, 4)))


def test_a_single_class_is_always_predicted(spark):
    rows, labels, _, _ = topics(2, 20, 0)
    assert set(fit(spark, "svm", rows, labels * 0 + 1, classes=3).apply(rows)[0]) == {1}


def test_vsim_scores_are_cosines_with_the_centroids(spark):
    rows, labels, test_rows, _ = topics(3, test_count=50)
    centroids = np.array([rows[labels == label].toarray().mean(axis=0) for label in range(3)])
    step = fit(spark, "vsim", sparse.diags(np.arange(1.0, 1201)) @ rows, labels)
    np.testing.assert_allclose(
        step.scores(test_rows), cosine_similarity(test_rows, centroids), 1e-5
    )
    assert step.apply(np.zeros((1, 150)))[0] == 0


@pytest.mark.parametrize(
    ("name", "reference", "agreement"),
    [
        ("logistic", LogisticRegression(), 0.99),
        ("naive-bayes", MultinomialNB(), 0.99),
        ("mllib-svm", LinearSVC(loss="hinge"), 0.9),
    ],
)
def test_mllibs_classifiers_agree_with_scikit_learns(spark, name, reference, agreement):
    rows, labels, test_rows, _ = topics(2, count=400)
    weights = len(labels) / (2 * np.bincount(labels)[labels])
    # MLlib's multinomial form has two opposite vectors where scikit-learn has one.
    cost = 0.5 if name == "logistic" else 1
    step = fit(spark, name, rows, labels, cost=cost, class_weight_power=1, most_iterations=12)
    expected = reference.fit(rows, labels, sample_weight=weights).predict(test_rows)
    assert np.mean(step.apply(test_rows)[0] == expected) > agreement


def test_naive_bayes_refuses_negative_features(spark):
    rows, labels, _, _ = topics(2, 20, 0)
    with pytest.raises(FeatBoostError, match="negative features"):
        fit(spark, "naive-bayes", -rows, labels)


def test_mllibs_evaluators_read_the_predictions(spark):
    points = [(Vectors.dense([x, 1.0]), float(x > 0)) for x in np.linspace(-1, 1, 20).tolist()]
    frame = spark.createDataFrame(points, ["features", "label"])
    predicted = classifier_for("adaboost", TrainingSettings(rounds=3)).fit(frame).transform(frame)
    assert MulticlassClassificationEvaluator().evaluate(predicted) == 1
    assert BinaryClassificationEvaluator().evaluate(predicted) == 1
