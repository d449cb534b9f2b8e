import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from featboost_spark.stages.classifiers.crammer_singer import fit_crammer_singer


def problem(classes):
    random = np.random.default_rng(classes)
    rows = normalize(sparse.random(300, 40, 0.15, "csr", random_state=random))
    labels = (rows @ random.normal(size=(40, classes))).argmax(axis=1)
    labels[:classes] = np.arange(classes)
    return rows, labels


@pytest.mark.parametrize("classes", [3, 19])
def test_weights_equal_scikit_learns(classes):
    rows, labels = problem(classes)
    reference = LinearSVC(C=0.7, multi_class="crammer_singer", tol=1e-6, max_iter=100_000)
    reference.fit(rows, labels)
    weights = fit_crammer_singer(rows, labels, 0.7, np.ones(classes), 0, tolerance=1e-5)
    np.testing.assert_allclose(weights[:-1].T, reference.coef_, atol=0.01)
    np.testing.assert_allclose(weights[-1], reference.intercept_, atol=0.01)


def test_a_class_weight_of_two_equals_its_rows_twice():
    rows, labels = problem(4)
    weighted = fit_crammer_singer(rows, labels, 1.0, np.array([1, 2, 1, 1]), 0, tolerance=1e-5)
    repeated = np.r_[np.arange(len(labels)), np.flatnonzero(labels == 1)]
    plain = fit_crammer_singer(rows[repeated], labels[repeated], 1.0, np.ones(4), 0, tolerance=1e-5)
    np.testing.assert_allclose(weighted, plain, atol=0.01)
