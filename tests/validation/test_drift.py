import numpy as np
import pytest

from featboost_spark.validation import drift

SHARES = 0.5 / np.arange(1, 2001) ** 0.8
NAMES = [f"term{at}" for at in range(2000)]


@pytest.mark.parametrize("rows", [(200, 50), (200, 100_000), (100_000, 50), (5000, 5000)])
def test_samples_of_one_population_show_no_drift(rows):
    random, alarms = np.random.default_rng(0), 0
    for _ in range(100):
        before, now = (random.binomial(count, SHARES) / count for count in rows)
        alarms += bool(drift.term_shifts(NAMES, before, now, *rows))
    assert alarms <= 3


def test_a_term_that_spreads_is_found_and_a_slight_change_is_not():
    now = SHARES * 1.3
    now[1500] = 0.05
    found = drift.term_shifts(NAMES, SHARES, now, 10**6, 10**6)
    assert found == [{"name": "term1500", "before": SHARES[1500], "now": 0.05}]


def test_a_changed_mix_needs_enough_rows():
    before, now = np.array([[0.5, 0.3, 0.2], [0.3, 0.3, 0.4]])
    assert not drift.class_shifts("abc", before, now, 1000, 10)
    shifts = drift.class_shifts("abc", before, now, 1000, 1000)
    assert [(shift["name"], shift["now"]) for shift in shifts] == [("c", 0.4), ("a", 0.3)]


@pytest.mark.parametrize(("rows", "is_found"), [(30, False), (3000, True)])
def test_lower_accuracy_and_precision_need_enough_rows(rows, is_found):
    before, now = {"accuracy": 0.95, "scored_rows": 1000}, {"accuracy": 0.9, "scored_rows": rows}
    assert bool(drift.accuracy_shift(before, now)) == is_found
    levels = [
        {"min_precision": 0.95, "accepted_share": 1.0, "precision": 0.9},
        {"min_precision": 0.99, "accepted_share": 0.0, "precision": None},
    ]
    assert drift.missed_precisions(levels, rows) == levels[: int(is_found)]


@pytest.mark.parametrize(
    ("share", "rows", "is_found"),
    [(0.2, 1000, True), (0.2, 10, False), (0.07, 10**6, False), (0, 10**6, False)],
)
def test_only_a_clear_and_large_rise_in_unfamiliar_texts_is_drift(share, rows, is_found):
    assert bool(drift.unfamiliar_shift(share, rows, 4000)) == is_found
