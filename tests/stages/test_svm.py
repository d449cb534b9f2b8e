import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from featboost_spark.stages.classifiers.one_against_rest import fit_one_against_rest


def problem(class_count, count=300, width=40):
    random = np.random.default_rng(class_count)
    rows = normalize(sparse.random(count, width, 0.15, "csr", random_state=random))
    scores = rows @ random.normal(size=(width, class_count))
    labels = (scores + 0.3 * random.normal(size=scores.shape)).argmax(axis=1).astype(np.int32)
    labels[:class_count] = np.arange(class_count)
    return rows, labels, random.uniform(0.5, 3, class_count)


@pytest.mark.parametrize("class_count", [2, 3, 19])
def test_weights_equal_scikit_learns(class_count):
    rows, labels, class_weights = problem(class_count)
    reference = LinearSVC(C=0.7, class_weight=dict(enumerate(class_weights)), tol=1e-9)
    reference.fit(rows, labels)
    classes = np.array([1]) if class_count == 2 else np.arange(class_count)
    weights = fit_one_against_rest(rows, labels, classes, 0.7, class_weights, 0, tolerance=1e-4)
    np.testing.assert_allclose(weights[:-1].T, reference.coef_, atol=2e-3)
    np.testing.assert_allclose(weights[-1], reference.intercept_, atol=2e-3)


def test_a_class_does_not_depend_on_its_company():
    rows, labels, class_weights = problem(19)
    together = fit_one_against_rest(rows, labels, np.arange(19), 1.0, class_weights, 3)
    for classes in ([4], [18, 0, 7]):
        apart = fit_one_against_rest(rows, labels, np.array(classes), 1.0, class_weights, 3)
        np.testing.assert_array_equal(apart, together[:, classes])


def test_the_penalty_is_measured_from_the_centre_after_a_warm_start():
    rows, labels, _ = problem(3)
    centre = np.random.default_rng(0).normal(size=(41, 1))
    signed = np.where(labels == 2, 1, -1)[:, None] * np.c_[rows.toarray(), np.ones(300)]

    def objective(weights):
        losses = np.maximum(1 - signed @ weights, 0)
        return ((weights - centre[:, 0]) ** 2).sum() / 2 + 0.5 * (losses**2).sum()

    dual = np.zeros((300, 1), np.float32)
    arguments = (rows, labels, np.array([2]), 0.5, np.ones(3), 0)
    start = centre + fit_one_against_rest(*arguments, dual=dual)
    weights = fit_one_against_rest(*arguments, tolerance=1e-4, start=start, dual=dual)
    np.testing.assert_allclose(
        weights[:, 0], optimize.minimize(objective, np.zeros(41)).x, atol=2e-3
    )
    np.testing.assert_allclose(weights, centre + signed.T @ dual, atol=1e-4)


def test_no_rows_give_zero_weights():
    rows, labels = sparse.csr_matrix((0, 5)), np.zeros(0, np.int32)
    weights = fit_one_against_rest(rows, labels, np.arange(3), 1.0, np.ones(3), 0)
    np.testing.assert_array_equal(weights, np.zeros((6, 3)))
