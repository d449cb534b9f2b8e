import numpy as np
import pytest

from featboost_spark.validation.holdout import BINS, choose_held_bins


def counts_of(sizes, seed):
    random = np.random.default_rng(seed)
    return np.array([np.bincount(random.integers(0, BINS, n), minlength=BINS) for n in sizes])


@pytest.mark.parametrize("seed", range(5))
def test_a_fifth_of_each_class_is_held_and_never_all_of_it(seed):
    counts = counts_of([1, 2, 3, 10, 50, 100_000], seed)
    held = (counts * choose_held_bins(counts, 0.2, by_class=True)).sum(axis=1)
    assert held[:5].tolist() == [0, 0, 1, 2, 10]
    assert held[5] == pytest.approx(20_000, abs=20)


def test_a_text_with_many_copies_leaves_the_others_their_share():
    counts = counts_of([10], 0)
    counts[0, np.flatnonzero(counts[0] == 0)[-1]] = 70
    assert (counts * choose_held_bins(counts, 0.2, by_class=True)).sum() == 2


def test_one_of_two_groups_is_held_for_every_class():
    counts = np.zeros((2, BINS), int)
    counts[:, 5], counts[:, 9] = 30, 25
    assert np.argwhere(choose_held_bins(counts, 0.2, by_class=False)).tolist() == [[0, 9], [1, 9]]
