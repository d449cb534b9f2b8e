import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_score

from featboost_spark.core.moments import Moments
from featboost_spark.stages.genetic.estimator_fitness import EstimatorFitness
from featboost_spark.stages.genetic.least_squares import LeastSquaresFitness, Sums


@pytest.fixture
def problem():
    random = np.random.default_rng(0)
    rows = random.normal(size=(150, 12)) @ random.normal(size=(12, 12)) + 1000
    labels = (rows[:, :3] + random.normal(size=(150, 3))).argmax(axis=1)
    labels[0] = 3  # A class of one row, which one fold's training rows lack.
    rows[:, 10], rows[:, 11] = rows[:, 0], 7
    return rows, labels, random.integers(5, size=150)


def fitness_of(rows, labels, folds, ridge):
    means = Moments.of(rows).means
    sums = [Sums.of(rows[folds == f], labels[folds == f], 4, means) for f in range(5)]
    return LeastSquaresFitness.of(sums, ridge)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("ridge", [0, 3])
def test_the_error_equals_cross_val_score(problem, ridge, form):
    rows, labels, folds = problem
    fitness = fitness_of(form(rows), labels, folds, ridge)
    for mask in [np.ones(12, bool), *(np.random.default_rng(1).random((5, 12)) < 0.5)]:
        scores = cross_val_score(
            Ridge(ridge) if ridge else LinearRegression(),
            rows[:, mask],
            np.eye(4)[labels],
            cv=PredefinedSplit(folds),
            scoring="neg_mean_squared_error",
        )
        assert fitness.error(mask) == pytest.approx(-scores.mean(), rel=1e-9)


def test_forward_selection_equals_refitting_for_every_candidate(problem):
    rows, labels, folds = problem
    rows, targets = np.delete(rows, 10, axis=1), np.eye(4)[labels]

    def loss(columns):
        model = Ridge(2).fit(rows[:, columns], targets)
        return ((model.predict(rows[:, columns]) - targets) ** 2).sum() + 2 * (model.coef_**2).sum()

    chosen = []
    for _ in range(5):
        chosen.append(min(set(range(11)) - set(chosen), key=lambda at: loss([*chosen, at])))
    from_rows = EstimatorFitness(None, sparse.csr_matrix(rows), labels, 4, folds)
    for fitness in (fitness_of(rows, labels, folds, 2), from_rows):
        forward = fitness.scatter(Moments.of(rows)).rankings(5, 2)[0]
        assert forward[:5].tolist() == chosen and sorted(forward) == list(range(11))
