"""VSIM: the class whose centroid makes the smallest angle with the row."""

import numpy as np
from scipy import sparse

from featboost_spark.core.block import LABEL, Block
from featboost_spark.core.vectors import class_sums, directions_of
from featboost_spark.stages.classifiers.classifier_stage import ClassifierStage
from featboost_spark.stages.classifiers.examples import ROWS, Examples
from featboost_spark.stages.classifiers.steps import Classifier, LinearClassifier


class VectorSimilarity(ClassifierStage):
    """A score is the cosine times the row's length. Classes count alike, whatever their sizes."""

    takes_several_labels = True

    def train(self, examples: Examples) -> Classifier:
        classes = examples.classes

        def sum_directions(block: Block) -> sparse.csr_matrix:
            return class_sums(directions_of(block[ROWS]), block[LABEL], classes)

        solution = np.zeros((examples.width + 1, classes), np.float32)
        solution[:-1] = examples.blocks.reduce(sum_directions).T.astype(np.float32).toarray()
        lengths = np.linalg.norm(solution, axis=0)
        return LinearClassifier.of(solution / np.where(lengths > 0, lengths, 1), examples.present)
