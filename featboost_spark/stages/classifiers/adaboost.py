"""AdaBoost.MH: exact in one task, or with stumps chosen on samples when the rows do not fit one."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from featboost_spark.core.block import LABEL, Block, in_order
from featboost_spark.engine.cluster import Shared
from featboost_spark.stages.classifiers.boosting import boost, pair_weights, pattern_weights, revote
from featboost_spark.stages.classifiers.classifier_stage import ClassifierStage
from featboost_spark.stages.classifiers.examples import ROWS, Examples
from featboost_spark.stages.classifiers.steps import Classifier, StumpClassifier

_WEIGHTS = "weights"
_PAIR_BYTES = 12
_STUMPS_A_SAMPLE = 10  # Their votes need a sum for each of the 2 ** 10 sets that may fire.
_LEAST_SAMPLE_ROWS = 1000


class AdaBoostMH(ClassifierStage):
    """Stumps on one feature each, with a real-valued vote for every class."""

    takes_several_labels = True

    def train(self, examples: Examples) -> Classifier:
        rounds, class_weights = self.settings.rounds, examples.class_weights

        def solve(block: Block) -> StumpClassifier:
            scores = np.zeros((len(block), len(class_weights)), np.float32)
            weights = pair_weights(scores, block[LABEL], class_weights)
            return boost(block[ROWS], block[LABEL], weights, rounds)

        if examples.shards_needed(_PAIR_BYTES) == 1:
            [stumps] = examples.blocks.whole(reread=False).run(solve, [()])
        else:
            stumps = _boost_on_samples(examples, rounds, self.random_seed)
        return stumps.among(examples.present)


def _boost_on_samples(examples: Examples, rounds: int, seed: int) -> StumpClassifier:
    """Choose a few stumps on rows drawn by weight, give them their votes on all rows; repeat."""
    blocks, rows, classes = examples.blocks, examples.rows, examples.classes
    sample_rows = max(rows // examples.shards_needed(_PAIR_BYTES), _LEAST_SAMPLE_ROWS)
    stumps = StumpClassifier.empty(examples.width, classes)
    total_weight = classes * max(float(examples.class_weights @ examples.counts), 1)
    for done in range(0, rounds, _STUMPS_A_SAMPLE):
        shared = blocks.cluster.share(stumps)
        weighed = blocks.add(partial(_weigh, shared, examples.class_weights), [_WEIGHTS])
        drawn = weighed.dataset.map(partial(_draw, sample_rows / total_weight, (seed, done)))
        choose = partial(_choose, min(_STUMPS_A_SAMPLE, rounds - done))
        [chosen] = drawn.in_one_partition().map_partitions(choose).collect()
        sums = weighed.reduce(partial(_sum_patterns, chosen))
        chosen, total_weight = revote(chosen, sums, rows * classes)
        stumps = stumps.followed_by(chosen)
        shared.release()
    return stumps


def _weigh(
    stumps: Shared[StumpClassifier], class_weights: np.ndarray, block: Block
) -> dict[str, np.ndarray]:
    return {_WEIGHTS: pair_weights(stumps.value.scores(block[ROWS]), block[LABEL], class_weights)}


def _draw(rate: float, seed: tuple[int, int], block: Block) -> Block:
    """The heaviest row is always drawn, so that no sample is empty."""
    weights = block[_WEIGHTS].sum(axis=1)
    chances = np.minimum(rate * weights, 1)
    chances[weights.argmax()] = 1
    drawn = np.random.default_rng([*seed, block.number]).random(len(block)) < chances
    sample = block.take(drawn)
    return sample.with_columns({_WEIGHTS: sample[_WEIGHTS] / chances[drawn, None]})


def _choose(rounds: int, _: int, blocks: Iterable[Block]) -> Iterator[StumpClassifier]:
    sample = in_order(blocks)
    yield boost(sample[ROWS], sample[LABEL], sample[_WEIGHTS], rounds)


def _sum_patterns(stumps: StumpClassifier, block: Block) -> np.ndarray:
    return pattern_weights(stumps, block[ROWS], block[LABEL], block[_WEIGHTS])
