import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score, f1_score

from featboost_spark.validation.paired import paired_test


def outcomes(rows, errors, seed, classes=5):
    """Labels of unequal classes, and two models that share most of their errors."""
    random = np.random.default_rng(seed)
    labels = np.minimum(random.geometric(0.4, rows), classes)
    shared = np.where(random.random(rows) < 0.2, random.integers(classes + 1, size=rows), labels)
    own = [
        np.where(random.random(rows) < e, random.integers(classes, size=rows), shared)
        for e in errors
    ]
    return [column.astype(str) for column in (labels, *own)]


def compared(*columns):
    return paired_test(Counter(zip(*(column.tolist() for column in columns), strict=True)), 0)


def gain(labels, first, second):
    return f1_score(labels, first, average="macro") - f1_score(labels, second, average="macro")


@pytest.mark.parametrize("seed", range(3))
def test_differences_are_scikit_learns_and_accuracy_has_mcnemars_p_value(seed):
    labels, first, second = outcomes(400, (0.05, 0.1), seed)
    found = compared(labels, first, second)
    right = first == labels, second == labels
    wins, losses = (right[0] & ~right[1]).sum(), (right[1] & ~right[0]).sum()
    assert (found["wins"], found["losses"]) == (wins, losses)
    assert found["accuracy"]["p_value"] == pytest.approx(
        stats.binomtest(wins, wins + losses).pvalue
    )
    expected = accuracy_score(labels, first) - accuracy_score(labels, second)
    assert found["accuracy"]["difference"] == pytest.approx(expected)
    assert found["macro_f1"]["difference"] == pytest.approx(gain(labels, first, second))
    spread = 1.96 * stats.sem(right[0].astype(int) - right[1])
    assert found["accuracy"]["interval"] == pytest.approx(
        [expected - spread, expected + spread], abs=0.005
    )


def test_macro_f1s_p_value_is_that_of_trying_every_swap():
    labels, first, second = outcomes(60, (0.03, 0.12), 1)
    differing, gains = np.flatnonzero(first != second)[:7], []
    second = np.where(np.isin(np.arange(60), differing), second, first)
    for swaps in itertools.product([False, True], repeat=len(differing)):
        swapped = np.isin(np.arange(60), differing[list(swaps)])
        gains.append(
            gain(labels, np.where(swapped, second, first), np.where(swapped, first, second))
        )
    exact = np.mean(np.abs(gains) >= abs(gains[0]) - 1e-12)
    assert 0.01 < exact < 0.9
    assert compared(labels, first, second)["macro_f1"]["p_value"] == pytest.approx(exact, abs=0.03)


def test_equal_models_seldom_differ_and_a_model_never_differs_from_itself():
    p_values = [
        compared(*outcomes(300, (0.1, 0.1), seed))["macro_f1"]["p_value"] for seed in range(30)
    ]
    assert np.mean(np.less(p_values, 0.05)) <= 0.14
    labels, first, _ = outcomes(300, (0.1, 0.1), 0)
    same = compared(labels, first, first)
    assert (
        same["accuracy"] == same["macro_f1"] == {"difference": 0, "interval": [0, 0], "p_value": 1}
    )


def test_several_labels_are_scored_as_scikit_learn_scores_them():
    random = np.random.default_rng(0)
    truth = random.random((300, 4)) < [0.5, 0.3, 0.2, 0.05]
    first, second = (truth ^ (random.random(truth.shape) < errors) for errors in (0.05, 0.15))
    texts = [
        ["\x1f".join(np.array(list("abcd"))[row]) for row in m] for m in (truth, first, second)
    ]
    found = paired_test(Counter(zip(*texts, strict=True)), 0, several=True)
    for average in ("micro", "macro"):
        ours, theirs = (f1_score(truth, given, average=average) for given in (first, second))
        assert found[f"{average}_f1"]["difference"] == pytest.approx(ours - theirs)
        assert found[f"{average}_f1"]["p_value"] < 0.01
    expected = accuracy_score(truth, first) - accuracy_score(truth, second)
    assert (found["wins"] - found["losses"]) / 300 == pytest.approx(expected)
