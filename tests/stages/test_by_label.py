import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import f1_score
from sklearn.svm import LinearSVC

from featboost_spark.stages.calibration.by_label import fit_label_steps, fit_thresholds
from featboost_spark.stages.classifiers.one_against_rest import fit_one_against_rest


def labelled(count, seed):
    """Scores, labels and their true probabilities, for labels from common to rare."""
    random = np.random.default_rng(seed)
    scores = random.normal(size=(count, 6))
    chances = expit(2.5 * scores - np.arange(6))
    return (
        scores,
        sparse.csr_matrix(random.random(scores.shape) < chances, dtype=np.float32),
        chances,
    )


def test_each_label_gets_its_true_probability_and_a_threshold_near_the_best():
    thresholds, calibration = fit_label_steps(*labelled(6000, 0)[:2])
    scores, labels, chances = labelled(20_000, 1)
    assert np.abs(calibration.apply(scores) - chances).mean() < 0.01
    truth, predicted = labels.toarray(), thresholds.apply(scores).toarray()
    for label in range(6):
        best = max(
            f1_score(truth[:, label], scores[:, label] > cut) for cut in np.arange(-1, 2, 0.2)
        )
        assert f1_score(truth[:, label], predicted[:, label]) > best - 0.015
    assert not thresholds.at_least_one and not predicted.any(axis=1).all()


def test_where_every_row_has_a_label_every_prediction_has_one():
    scores, labels, _ = labelled(500, 0)
    filled = labels.getnnz(axis=1) > 0
    assert (
        fit_thresholds(scores[filled], labels[filled]).apply(scores - 9).getnnz(axis=1).min() == 1
    )


def test_the_svm_of_each_label_is_scikit_learns():
    scores, labels, _ = labelled(300, 0)
    weights = np.array([1.0, 3.0])
    found = fit_one_against_rest(
        sparse.csr_matrix(scores), labels[:, :2], np.arange(2), 0.5, weights, 0, 1e-4
    )
    for label, weight in enumerate(weights):
        svm = LinearSVC(C=0.5, class_weight={1: weight}, tol=1e-8).fit(
            scores, labels.toarray()[:, label]
        )
        np.testing.assert_allclose(found[:, label], [*svm.coef_[0], *svm.intercept_], atol=2e-3)
