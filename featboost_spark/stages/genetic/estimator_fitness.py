"""The cross-validated error of any scikit-learn estimator. scikit-learn loads only on use."""

import pkgutil
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from featboost_spark.core.moments import Moments
from featboost_spark.core.target import Labels
from featboost_spark.core.vectors import Matrix, as_dense, one_hot
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.genetic.rankings import Scatter
from featboost_spark.stages.genetic.settings import GeneticSettings


@dataclass(frozen=True)
class FitnessEvaluator:
    """An estimator with its scorer."""

    estimator: Any
    scoring: Any
    regresses: bool

    @staticmethod
    def of(settings: GeneticSettings, seed: int) -> "FitnessEvaluator":
        """The settings' estimator and scorer, seeded. Unusable ones are refused."""
        from sklearn.base import is_regressor
        from sklearn.metrics import check_scoring
        from sklearn.multioutput import MultiOutputRegressor
        from sklearn.utils import get_tags

        try:
            estimator = _unfitted(settings.estimator).set_params(**settings.estimator_params)
            for name, value in estimator.get_params().items():
                if name.endswith("random_state") and value is None:
                    estimator.set_params(**{name: seed})
            regresses = is_regressor(estimator)
            if regresses and not get_tags(estimator).target_tags.multi_output:
                estimator = MultiOutputRegressor(estimator)
            scoring = settings.scoring or ("neg_mean_squared_error" if regresses else "accuracy")
            check_scoring(estimator, scoring)
        except (ImportError, AttributeError, TypeError, ValueError) as error:
            raise _unusable(settings.estimator, error) from None
        return FitnessEvaluator(estimator, scoring, regresses)


@dataclass(frozen=True)
class EstimatorFitness:
    """The error is 1 - score, or -score for the scorers whose names begin with `neg_`."""

    evaluator: FitnessEvaluator
    matrix: Matrix
    labels: Labels
    classes: int
    folds: np.ndarray

    def error(self, mask: np.ndarray) -> float:
        """The cross-validated error on the columns of a mask, bool[columns]."""
        from sklearn.model_selection import PredefinedSplit, cross_val_score

        evaluator = self.evaluator
        by_class = evaluator.regresses or sparse.issparse(self.labels)
        targets = one_hot(self.labels, self.classes).toarray() if by_class else self.labels
        try:
            score = cross_val_score(
                evaluator.estimator,
                self.matrix[:, np.flatnonzero(mask)],
                targets,
                scoring=evaluator.scoring,
                cv=PredefinedSplit(self.folds),
                error_score="raise",
            ).mean()
            if not np.isfinite(score):
                raise ValueError("a fold's score is not a number")
        except (TypeError, ValueError) as error:
            raise _unusable(evaluator.estimator, error) from None
        return float(-score if str(evaluator.scoring).startswith("neg_") else 1 - score)

    def scatter(self, moments: Moments) -> Scatter:
        """The products from which the first masks are ranked."""
        matrix, squares = self.matrix, moments.rows * moments.variances
        targets = one_hot(self.labels, self.classes).toarray()

        def with_column(column: int) -> np.ndarray:
            values = as_dense(matrix[:, [column]])[:, 0]
            return matrix.T @ (values - moments.means[column])

        return Scatter(squares, matrix.T @ (targets - targets.mean(axis=0)), with_column)


def _unfitted(estimator: Any) -> Any:
    from sklearn.base import BaseEstimator, clone

    if not isinstance(estimator, str):
        return clone(estimator)
    named = pkgutil.resolve_name(estimator)
    if not (isinstance(named, type) and issubclass(named, BaseEstimator)):
        raise TypeError("it is not a scikit-learn estimator class")
    return named()


def _unusable(estimator: Any, error: Exception) -> FeatBoostError:
    cause = " ".join(f"{estimator}: {error}".split())[:300].rstrip(".")
    return FeatBoostError(
        f"The fitness cannot use {cause}. Check estimator, estimator_params and scoring."
    )
