import numpy as np
import pandas as pd
import pytest

import featboost_spark
from featboost_spark import FeatBoost, FeatBoostModel
from featboost_spark.core.block import TRAIN, UNIT, Block
from featboost_spark.errors import FeatBoostError
from featboost_spark.validation.folds import FIRST_PERIOD, PERIODS, Folds
from tests.helpers import command, features_by_id, metrics_of, table

pytestmark = pytest.mark.usefixtures("spark")


def tickets(count, seed):
    """The subject needs the text, and the urgency needs the amount or a weekend."""
    random = np.random.default_rng(seed)
    subject, amount = random.integers(2, size=count), random.lognormal(3, 2, count).round(2)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=count), "D")
    urgent = (amount > 60) | (days.weekday > 4)
    words = random.integers(500, size=(count, 6))
    return pd.DataFrame(
        {
            "id": [f"{seed}-{at:04}" for at in range(count)],
            "text": [
                " ".join([["refund", "repair"][s], *map("w{}".format, row)])
                for s, row in zip(subject, words, strict=True)
            ],
            "amount": np.where(random.random(count) < 0.02, np.nan, amount),
            "day": days,
            "noise": random.choice([*"abcdef"], count),
            "desk": np.where(urgent & (subject == 0), "fast", None),
            "label": [f"{'ab'[s]}{int(u)}" for s, u in zip(subject, urgent, strict=True)],
        }
    )


def saved(frame, path):
    frame.to_csv(path, index=False) if path.suffix == ".csv" else frame.to_parquet(path)
    return path


def test_columns_add_what_the_text_lacks_alike_in_every_interface(tmp_path, capsys):
    train, test, run = tickets(900, 0), tickets(300, 1), tmp_path / "run"
    options = [
        "--column",
        "Amount",
        "--column",
        "day",
        "--column",
        "noise",
        "--set",
        "baseline=false",
    ]
    assert not command(
        "run",
        saved(train, tmp_path / "a.csv"),
        "--test",
        saved(test, tmp_path / "b.csv"),
        "--out",
        run,
        *options,
    )
    metrics, written = metrics_of(run), table(run / "predictions")
    found = metrics["findings"]["columns"]
    assert metrics["accuracy"] > 0.93
    assert [(column["kind"], column["helps"]) for column in found.values()] == [
        ("number", True),
        ("date", True),
        ("category", False),
    ]
    assert "Amount: number, +" in capsys.readouterr().out

    model = featboost_spark.load(run)
    assert {"day.weekday=Sat", "noise=a", "Amount:missing"} < set(model.feature_names)
    np.testing.assert_allclose(
        model.transform(test).toarray(), features_by_id(run, "test")[1], atol=1e-6
    )
    assert model.predict(test.to_dict("records")) == list(written.prediction)
    assert [
        row.prediction for row in FeatBoostModel.from_run(run).transform(test).collect()
    ] == list(written.prediction)
    assert not command(
        "predict", run, saved(test, tmp_path / "b.parquet"), "--out", tmp_path / "out"
    )
    np.testing.assert_allclose(table(tmp_path / "out").probability, written.probability, atol=1e-6)
    twins = [
        {"text": "refund", "amount": amount, "day": "2024-05-01", "noise": "z"}
        for amount in (1, 9e9)
    ]
    assert model.predict(twins) == ["a0", "a1"]
    with pytest.raises(FeatBoostError, match="also needs the columns"):
        model.predict(["refund"])

    # Neither the order of the rows nor other test rows change the model.
    source, others = (
        saved(train[::-1], tmp_path / "c.csv"),
        saved(tickets(50, 2), tmp_path / "d.csv"),
    )
    assert not command("run", source, "--test", others, "--out", tmp_path / "again", *options)
    np.testing.assert_allclose(
        featboost_spark.load(tmp_path / "again").scores(test), model.scores(test), atol=1e-6
    )


def test_a_column_that_gives_a_label_away_is_named(tmp_path, capsys):
    options = [
        "--column",
        "desk",
        "--recipe",
        "tf-idf",
        "--out",
        tmp_path / "run",
        "--set",
        "max_features=50",
    ]
    assert not command("run", saved(tickets(400, 0), tmp_path / "a.csv"), *options)
    assert "desk all but gives away the label 'a1'" in capsys.readouterr().out
    assert metrics_of(tmp_path / "run")["features"] == 50


@pytest.mark.parametrize("recipe", ["auto", "pca-ga"])
def test_the_latest_rows_are_tested_and_validation_looks_forward(tmp_path, recipe):
    rows = tickets(500, 0).assign(label=lambda frame: frame.label.str[0])
    options = [
        "--time",
        "day",
        "--keep",
        "day",
        "--recipe",
        recipe,
        "--out",
        tmp_path / "run",
        "--set",
        "baseline=false",
    ]
    assert not command("run", saved(rows, tmp_path / "a.parquet"), *options)
    days, metrics = (
        table(tmp_path / "run" / "features").groupby("split").day,
        metrics_of(tmp_path / "run"),
    )
    assert days.max()["train"] < days.min()["test"]
    assert metrics["documents"]["test"] == pytest.approx(100, abs=3)
    assert metrics["findings"]["calibration"]["held_out_rows"] == pytest.approx(80, abs=3)
    assert metrics["accuracy"] > 0.9


def test_rows_in_periods_have_one_fold_of_the_latest():
    rows = Block(0, TRAIN, {UNIT: FIRST_PERIOD + np.arange(PERIODS, dtype=np.uint64)})
    held = [Folds(5).held_out(rows, np.ones(PERIODS, bool), place) for place in range(5)]
    assert [np.flatnonzero(mask).tolist() for mask in held] == [[16, 17, 18, 19], [], [], [], []]


def test_the_estimator_takes_a_column_of_embeddings():
    vectors = np.random.default_rng(0).normal(size=(300, 5))
    frame = pd.DataFrame(
        {"text": "same words", "embedding": list(vectors), "label": vectors[:, 2] > 0}
    )
    model = FeatBoost(recipe="tf-idf", sideCols=["embedding"]).fit(frame[:200])
    assert model.featureNames[-1] == "embedding#4"
    assert (
        np.mean(
            [
                row.prediction == str(row.label).lower()
                for row in model.transform(frame[200:]).collect()
            ]
        )
        > 0.9
    )
