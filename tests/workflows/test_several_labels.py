import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import featboost_spark
from featboost_spark import FeatBoost, FeatBoostModel
from featboost_spark.errors import FeatBoostError
from tests.helpers import command, run_on, save, table

pytestmark = pytest.mark.usefixtures("spark")

NOUNS = [
    ["bus", "train", "taxi"],
    ["bin", "rubbish", "skip"],
    ["roof", "boiler", "window"],
    ["swan", "pond", "duck"],
]
TAGS = ["transport", "waste", "housing", "rare"]


def tagged(count, seed=0):
    random, rows = np.random.default_rng(seed), []
    for at in range(count):
        chosen = np.flatnonzero(random.random(4) < [0.5, 0.4, 0.3, 0.04])
        words = [f"the {random.choice(NOUNS[tag])} is here." for tag in chosen]
        words += [f"w{number}" for number in random.integers(900, size=8)]
        rows.append(
            {
                "id": f"{seed}-{at:04}",
                "text": " ".join(words),
                "label": [TAGS[tag] for tag in chosen],
            }
        )
    return rows


ROWS = tagged(400)
UNLABELLED = {"id": "z", "text": "the bus is here. the bin is here.", "label": None}


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("auto", {}),
        ("tf-idf", {"classifier": "adaboost", "training.rounds": 40}),
        ("entity-cf", {}),
        ("pca-ga", {}),
    ],
)
def test_every_recipe_predicts_sets_alike_in_every_interface(spark, tmp_path, recipe, settings):
    run = tmp_path / "run"
    metrics = run_on(
        save([*ROWS, UNLABELLED], tmp_path / "in"),
        run,
        recipe,
        settings | {"baseline": recipe == "auto"},
    )
    written = table(run / "predictions")
    tested, binarizer = written[written.split == "test"], MultiLabelBinarizer().fit([TAGS])
    truth, predicted = binarizer.transform(tested.label), binarizer.transform(tested.prediction)
    for average in ("micro", "macro"):
        assert metrics[f"{average}_f1"] == pytest.approx(
            f1_score(truth, predicted, average=average)
        )
    assert metrics["accuracy"] == (truth == predicted).all(axis=1).mean()
    assert metrics["micro_f1"] > 0.8 and truth.sum(axis=0).all()
    assert list(written.split[written.label.isna()]) == ["unlabelled"]

    frame = pd.DataFrame([*ROWS, UNLABELLED]).set_index("id").loc[written.id].reset_index()
    model = featboost_spark.load(run)
    assert model.predict(frame) == list(map(list, written.prediction))
    chosen = binarizer.transform(written.prediction) > 0
    np.testing.assert_allclose(
        model.predict_proba(frame)[chosen], np.concatenate(written.probability), atol=1e-6
    )
    on_spark = FeatBoostModel.from_run(run).transform(frame[["id", "text"]]).orderBy("id").collect()
    assert [row.prediction for row in on_spark] == model.predict(frame)
    vectors = (
        spark.read.parquet(str(run / "features")).where("split != 'train'").orderBy("id").collect()
    )
    assert np.array_equal([row.label_vector.toArray() for row in vectors[:-1]], truth)
    assert vectors[-1].label_vector is None


def test_order_partitions_and_test_rows_change_nothing_and_cells_equal_lists(tmp_path):
    rows = [row for row in ROWS if row["label"]]
    run_on(save(rows, tmp_path / "a"), tmp_path / "lists", test=save(tagged(30, 1), tmp_path / "b"))
    cells = [row | {"label": " | ".join(row["label"][::-1])} for row in rows[::-1]]
    source, test = save(cells, tmp_path / "c", 5), save(tagged(20, 2), tmp_path / "d")
    options = ["--test", test, "--out", tmp_path / "cells", "--recipe", "tf-idf"]
    assert "--label-separator '|'" in command("run", source, *options)
    assert not command("run", source, *options, "--label-separator", "|")
    before, after = (featboost_spark.load(tmp_path / name) for name in ("lists", "cells"))
    np.testing.assert_allclose(after.predict_proba(ROWS), before.predict_proba(ROWS), atol=1e-6)
    assert after.predict(ROWS) == before.predict(ROWS)


def test_lists_of_at_most_one_label_stay_single(tmp_path):
    rows = [row | {"label": row["label"][:1]} for row in ROWS]
    metrics = run_on(save(rows, tmp_path / "in"), tmp_path / "run")
    assert not metrics["several_labels"] and metrics["accuracy"] > 0.8
    assert metrics["documents"]["unlabelled"] == sum(not row["label"] for row in rows)


def test_a_classifier_that_cannot_give_several_says_so(tmp_path):
    with pytest.raises(FeatBoostError, match=r"logistic gives one label.*svm, adaboost"):
        run_on(save(ROWS, tmp_path / "in"), tmp_path / "run", settings={"classifier": "logistic"})


def test_a_pandas_frame_of_lists_and_two_texts_is_fitted():
    frame = (
        pd.DataFrame([*ROWS, UNLABELLED])
        .assign(title=lambda rows: rows.text.str[:22], body=lambda rows: rows.text.str[22:])
        .drop(columns="text")
    )
    rows = (
        FeatBoost(recipe="tf-idf", textCol=["title", "body"]).fit(frame).transform(frame).collect()
    )
    assert np.mean([row.prediction == sorted(row.label or ()) for row in rows]) > 0.9
