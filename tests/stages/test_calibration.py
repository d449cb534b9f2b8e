import numpy as np
import pytest
from pyspark.ml.linalg import Vectors
from scipy.special import softmax
from sklearn.calibration import calibration_curve

import featboost_spark
from featboost_spark import OneAgainstRestSVM
from featboost_spark.stages.calibration.held_out_fits import fit_acceptance, fit_calibration
from featboost_spark.validation.metrics import calibration_error
from tests.helpers import run_on, save, table


def scored(count, shares, seed=0):
    """Scores that treat classes alike, as class weights do; labels; and true probabilities."""
    random = np.random.default_rng(seed)
    labels = random.choice(len(shares), count, p=shares)
    evidence = random.normal(size=(count, len(shares))) + 1.5 * np.eye(len(shares))[labels]
    return evidence / 5 - 1, labels, softmax(1.5 * evidence + np.log(shares), axis=1)


@pytest.mark.parametrize("shares", [[0.95, 0.05], [0.7, 0.2, 0.05, 0.05], [0.1] * 10])
def test_probabilities_are_the_true_ones_whatever_the_class_weights(shares):
    calibration = fit_calibration(*scored(5000, shares)[:2])
    scores, _, truth = scored(2000, shares, seed=1)
    assert np.abs(calibration.apply(scores) - truth).mean() < 0.01


def test_a_sample_that_favours_small_classes_is_weighed_back():
    calibration = fit_calibration(*scored(5000, [0.5, 0.5])[:2], np.array([9000, 1000]))
    scores, _, truth = scored(2000, [0.9, 0.1], seed=1)
    assert np.abs(calibration.apply(scores) - truth).mean() < 0.015


def test_the_calibration_error_is_that_of_scikit_learns_bins():
    chances = np.sort(np.random.default_rng(0).random(1000))
    right = np.random.default_rng(1).random(1000) < chances**2
    observed, stated = calibration_curve(right, chances, n_bins=10, strategy="quantile")
    assert calibration_error(chances, np.ones(1000), right) == pytest.approx(
        abs(observed - stated).mean()
    )


def test_the_threshold_keeps_its_precision_and_thin_evidence_accepts_nothing():
    chances = np.random.default_rng(0).random(20_000)
    right = np.random.default_rng(1).random(20_000) < chances
    assert fit_acceptance(chances, right, np.ones(20_000)).threshold(0.9) == pytest.approx(
        0.8, abs=0.02
    )
    flawless = [fit_acceptance(chances[:n], np.ones(n, bool), np.ones(n)) for n in (0, 25, 200)]
    assert [found.threshold(0.95) for found in flawless] == [None, None, chances[:200].min()]


def noisy_topics(count, seed):
    random = np.random.default_rng(seed)
    labels = random.choice(3, count, p=[0.7, 0.2, 0.1])
    words = np.where(
        random.random((count, 10)) < 0.2,
        20 * labels[:, None] + random.integers(30, size=(count, 10)),
        random.integers(600, size=(count, 10)),
    )
    return [
        {"text": " ".join(f"w{w}" for w in row), "label": f"c{c}"}
        for row, c in zip(words, labels, strict=True)
    ]


@pytest.mark.parametrize(("recipe", "settings"), [("auto", {}), ("auto", {"classifier": "vsim"})])
def test_a_run_is_calibrated_on_new_rows_and_knows_strange_texts(spark, tmp_path, recipe, settings):
    train, test = (
        save(noisy_topics(1500, 0), tmp_path / "a"),
        save(noisy_topics(3000, 1), tmp_path / "b"),
    )
    metrics = run_on(train, tmp_path / "run", recipe, settings, test)
    written = table(tmp_path / "run" / "predictions")
    right = written.label == written.prediction
    observed, stated = calibration_curve(right, written.probability, n_bins=10, strategy="quantile")
    assert metrics["calibration_error"] == pytest.approx(abs(observed - stated).mean(), abs=0.003)
    assert metrics["calibration_error"] < 0.05
    [at_90] = [row for row in metrics["automation"] if row["min_precision"] == 0.9]
    assert at_90["precision"] > 0.87 and at_90["accepted_share"] > 0.3
    assert written.familiarity.mean() == pytest.approx(0.5, abs=0.1)
    strange = ["", "1234 !", "Где мой заказ?", "w1 ist das hier überhaupt kein Thema"]
    found = featboost_spark.load(tmp_path / "run").predictions(strange, min_precision=0.5)
    assert max(found["familiarity"].to_pylist()) < 0.01 and not any(found["accepted"].to_pylist())


def test_a_single_classifier_gives_probabilities_on_request(spark):
    evidence, labels, truth = scored(1000, [0.8, 0.2])
    rows = [(at, Vectors.dense(row), float(labels[at])) for at, row in enumerate(evidence + 1)]
    frame = spark.createDataFrame(rows, ["n", "features", "label"])
    model = OneAgainstRestSVM(classWeightPower=1, probabilityCol="p").fit(frame)
    assert np.abs([row.p for row in sorted(model.transform(frame).collect())] - truth).mean() < 0.03
