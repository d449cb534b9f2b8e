"""Linear SVMs: one against the rest, and Crammer and Singer's."""

import numpy as np

from featboost_spark.core.block import LABEL, Block
from featboost_spark.stages.classifiers.classifier_stage import ClassifierStage
from featboost_spark.stages.classifiers.consensus import DUAL_BYTES, solve_by_consensus
from featboost_spark.stages.classifiers.crammer_singer import fit_crammer_singer
from featboost_spark.stages.classifiers.examples import ROWS, Examples
from featboost_spark.stages.classifiers.one_against_rest import fit_one_against_rest
from featboost_spark.stages.classifiers.steps import Classifier, LinearClassifier

# Classes share a pass, so fewer than this do not repay another copy of the rows.
_LEAST_CLASSES_IN_A_TASK = 8


class OneAgainstRestSVM(ClassifierStage):
    """The squared hinge loss, as in scikit-learn's LinearSVC."""

    takes_several_labels = True

    def train(self, examples: Examples) -> Classifier:
        is_binary = examples.classes == 2 and not examples.blocks.target.several
        classes = np.array([1]) if is_binary else np.arange(examples.classes)
        cost, class_weights, seed = self.settings.cost, examples.class_weights, self.random_seed
        wanted = max(len(classes) // _LEAST_CLASSES_IN_A_TASK, 1)
        shares = np.array_split(classes, min(wanted, examples.blocks.cluster.cores))

        def solve(block: Block, share: np.ndarray) -> np.ndarray:
            return fit_one_against_rest(block[ROWS], block[LABEL], share, cost, class_weights, seed)

        def descend(
            block: Block, scale: float, turn: int, start: np.ndarray, dual: np.ndarray, passes: int
        ) -> np.ndarray:
            problem = block[ROWS], block[LABEL], classes, scale * cost, class_weights, seed + turn
            return fit_one_against_rest(*problem, start=start, dual=dual, most_passes=passes)

        if examples.shards_needed() == 1:
            rows = examples.blocks.whole(reread=len(shares) > 1)
            solution = np.hstack(rows.run(solve, [(share,) for share in shares]))
        else:
            solution = solve_by_consensus(
                examples, descend, len(classes), self.settings.most_iterations
            )
        if is_binary:
            solution = np.hstack([-solution, solution])
        return LinearClassifier.of(solution, examples.present)


class CrammerSingerSVM(ClassifierStage):
    """One problem over all classes: a row's own class must beat every other by a margin."""

    def train(self, examples: Examples) -> Classifier:
        cost, class_weights, seed = self.settings.cost, examples.class_weights, self.random_seed

        def solve(block: Block) -> np.ndarray:
            return fit_crammer_singer(block[ROWS], block[LABEL], cost, class_weights, seed)

        def descend(
            block: Block, scale: float, turn: int, start: np.ndarray, dual: np.ndarray, passes: int
        ) -> np.ndarray:
            problem = block[ROWS], block[LABEL], scale * cost, class_weights, seed + turn
            return fit_crammer_singer(*problem, start=start, dual=dual, most_passes=passes)

        if examples.shards_needed(DUAL_BYTES) == 1:
            [solution] = examples.blocks.whole(reread=False).run(solve, [()])
        else:
            solution = solve_by_consensus(
                examples, descend, examples.classes, self.settings.most_iterations
            )
        return LinearClassifier.of(solution, examples.present)
