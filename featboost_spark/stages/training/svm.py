"""One-against-rest linear SVMs."""

import numpy as np

from featboost_spark.kernels.block import LABEL, Block
from featboost_spark.kernels.classifier import Classifier, LinearClassifier
from featboost_spark.kernels.svm import fit_one_against_rest
from featboost_spark.stages.exchange import cores
from featboost_spark.stages.training.base import ClassifierStage
from featboost_spark.stages.training.examples import ROWS, Examples

# Classes share a pass, so fewer than this do not repay another copy of the rows.
_LEAST_CLASSES_IN_A_TASK = 8


class OneAgainstRestSVM(ClassifierStage):
    """The squared hinge loss, as in scikit-learn's LinearSVC."""

    def train(self, examples: Examples) -> Classifier:
        classes = np.arange(examples.classes) if examples.classes > 2 else np.array([1])
        cost, class_weights, seed = self.settings.cost, examples.class_weights, self.random_seed
        wanted = max(len(classes) // _LEAST_CLASSES_IN_A_TASK, 1)
        shares = np.array_split(classes, min(wanted, cores(examples.blocks.context)))

        def solve(block: Block, task: int) -> np.ndarray:
            rows, labels = block[ROWS], block[LABEL]
            return fit_one_against_rest(rows, labels, shares[task], cost, class_weights, seed)

        solution = np.hstack(examples.in_tasks(solve, len(shares)))
        if len(classes) == 1:
            solution = np.hstack([-solution, solution])
        return LinearClassifier.of(solution, examples.present)
