import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import f1_score

from featboost_spark.core.block import HASH, LABEL, UNIT, Block
from featboost_spark.stages.budget import trials
from featboost_spark.stages.budget.guessing import guess_labels
from featboost_spark.stages.budget.neighbours import nearest_rows
from featboost_spark.stages.budget.plans import COMPONENTS, TERMS, Dense, Plan
from featboost_spark.stages.budget.steps import ScaledColumns
from featboost_spark.validation.metrics import Outcome, gain_over


@pytest.fixture
def sample():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=400)
    columns = {
        TERMS: sparse.random(400, 500, 0.05, "csr", np.float32, random),
        COMPONENTS: np.eye(3)[truth] + 0.5 * random.normal(size=(400, 3)),
        LABEL: np.where(np.arange(400) < 150, truth, -1).astype(np.int32),
        HASH: np.arange(400, dtype=np.uint64),
        UNIT: (np.arange(400) // 3).astype(np.uint64),
    }
    return Block(0, "", columns)


def test_each_labelled_row_is_held_out_once_with_its_whole_group(sample):
    held = np.array([trials.held_out(sample, fold) for fold in range(trials.FOLDS.count)])
    np.testing.assert_array_equal(held.sum(axis=0), sample[LABEL] >= 0)
    assert not np.ptp(held[:, :150].argmax(axis=0).reshape(-1, 3), axis=1).any()


def test_the_first_fold_has_rows_however_few_the_groups(sample):
    for group in range(10):
        units = np.full(400, group, np.uint64)
        assert trials.held_out(sample.with_columns({UNIT: units}), 0).sum() == 150


@pytest.mark.parametrize("guessing", [False, True])
def test_held_out_labels_change_nothing_that_their_fold_learns(sample, guessing):
    changed = np.where(trials.held_out(sample, 1), (sample[LABEL] + 1) % 3, sample[LABEL])
    assert (changed != sample[LABEL]).any()
    plan = Plan(100, (Dense(COMPONENTS, 3, 1.0),), guessing, 0.7, 1.0)
    words = ScaledColumns(np.arange(500), 500, np.ones(500))
    results = []
    for rows in (sample, sample.with_columns({LABEL: changed})):
        similarities = trials.find_neighbours(rows, words, [], 0, 400)
        [guessed] = trials.guess_in_folds(rows, similarities, [], [1], 3, 0)
        fit = trials.learn(rows, 1, guessed if guessing else None, 100, 0)
        trial = trials.try_plan(rows, 1, fit, plan, 3, 0.5, 0)
        results.append([fit.trained, fit.labels, *fit.ranking, trial.scores])
    np.testing.assert_equal(*results)


def test_guesses_are_the_clearest_rows_of_every_class():
    known, labels = np.array([[1.0, 0], [0, 1]]), np.array([0, 2])
    clarity = np.arange(1, 11) / 10
    unknown = np.vstack([np.outer(10 * clarity, [1, 0]), np.outer(clarity, [0, 1]), [[0, 0]]])
    guesses = guess_labels(known, labels, unknown, 3, 0)
    assert guesses.tolist() == [-1] * 4 + [0] * 6 + [-1] * 4 + [2] * 6 + [-1]


def test_a_large_class_loses_no_more_guesses_than_a_rare_one():
    unknown = np.vstack([np.outer(np.arange(1, 101), [1, 0]), np.outer(np.arange(1, 6), [0, 1])])
    guesses = guess_labels(np.eye(2), np.array([0, 1]), unknown.astype(float), 2, 0)
    assert guesses.tolist() == [-1] * 2 + [0] * 98 + [-1] * 2 + [1] * 3


def test_neighbours_are_those_of_a_full_comparison_and_never_copies(sample):
    words, dense, hashes = sample[TERMS], 0.3 * sample[COMPONENTS], sample[UNIT]
    expected = (words @ words.T).toarray() + dense @ dense.T
    expected[hashes[:, None] == hashes] = 0
    expected[expected < np.sort(expected)[:, [-10]]] = 0
    found = nearest_rows(words, dense, hashes, 50, 390).toarray()
    np.testing.assert_allclose(found, expected[50:390], atol=1e-5)


def test_dense_columns_follow_the_terms_and_the_row_has_the_plans_length(sample):
    dense = sample[COMPONENTS] / np.linalg.norm(sample[COMPONENTS], axis=1, keepdims=True)
    plan = Plan(303, (Dense(COMPONENTS, 3, 2.0),), False, 0.8, 1.0)
    terms = plan.terms(trials.learn(sample, trials.ALL_ROWS, None, 500, 0).ranking)
    features = terms.beside(sample[TERMS], [(dense, 2.0)]).standard().toarray()
    np.testing.assert_allclose(np.linalg.norm(features, axis=1), 0.8, atol=1e-5)
    np.testing.assert_allclose(features[:, 300:], dense * 0.8 * 2 / 5**0.5, atol=1e-5)


def test_a_gain_is_scikit_learns_difference_and_equal_plans_have_none():
    labels, one, other = np.random.default_rng(0).integers(4, size=(3, 500))
    first, second = Outcome(labels, one), Outcome(labels, other)
    gain, error = gain_over(first, second, 0)
    scores = [f1_score(labels, predictions, average="macro") for predictions in (one, other)]
    assert gain == pytest.approx(scores[1] - scores[0])
    assert error == pytest.approx(np.sqrt(2 * 0.25 * 0.75 / 500), rel=0.3)
    assert gain_over(first, first, 0) == (0, 0)
