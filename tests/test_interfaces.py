"""One model gives one answer, by the command line, on Spark and in plain Python."""

import math
import pickle
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.ml import Pipeline
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from sklearn.metrics import log_loss

import featboost_spark
from featboost_spark import FeatBoost, FeatBoostModel
from featboost_spark.errors import FeatBoostError
from featboost_spark.recipes.loading import RECIPES
from tests.helpers import ROOT, command, run_on, sample_rows, save, table

pytestmark = pytest.mark.usefixtures("spark")

ROWS = [
    {"id": row["id"], "Subject": row["text"][:20], "Body": row["text"][20:], "Label": row["label"]}
    for row in sample_rows()
    if row["label"]
]
ODD = [("Ｂｉｎｓ &amp; bags", None), (None, "<p>The bus<br>is late</p>"), ("", "")]
NEW = ROWS[:30] + [{"id": f"z{at}", "Subject": a, "Body": b} for at, (a, b) in enumerate(ODD)]


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_interface_reads_the_same_columns_and_predicts_alike(spark, tmp_path, recipe):
    run = tmp_path / "run"
    run_on(save(ROWS[30:], tmp_path / "in"), run, recipe, text=("subject", "body"))
    options = ["--out", tmp_path / "out", "--top", 2, "--min-precision", 0.6]
    assert not command("predict", run, save(NEW, tmp_path / "new"), *options)
    written = table(tmp_path / "out")
    frame = pd.DataFrame(NEW).sort_values("id").drop(columns="Label")

    model = pickle.loads(pickle.dumps(featboost_spark.load(run)))
    for documents in (frame, frame.to_dict("list"), frame.to_dict("records"), pa.table(frame)):
        assert model.predict(documents) == list(written.prediction)
    local = model.predictions(frame, top=2, min_precision=0.6).to_pandas()
    pd.testing.assert_frame_equal(local.drop(columns="top"), written.drop(columns=["id", "top"]))
    probabilities = model.predict_proba(frame)
    for top, row in zip(written.top, probabilities, strict=True):
        assert [item["label"] for item in top] == list(model.classes_[np.argsort(-row)[:2]])

    on_spark = FeatBoostModel.from_run(run).setParams(minPrecision=0.6, familiarityCol="known")
    rows = on_spark.transform(spark.createDataFrame(frame)).orderBy("id").toPandas()
    assert rows[["prediction", "accepted"]].equals(written[["prediction", "accepted"]])
    np.testing.assert_allclose(rows[["score", "known"]], written[["score", "familiarity"]])
    np.testing.assert_allclose(np.vstack(rows.probability), probabilities, atol=1e-9)
    np.testing.assert_allclose(np.vstack(rows.rawPrediction), model.scores(frame), atol=1e-9)

    for use in (model.predict, lambda rows: on_spark.transform(spark.createDataFrame(rows))):
        with pytest.raises(FeatBoostError, match="No column 'body'"):
            use(frame.drop(columns="Body"))


def test_names_match_loosely_and_a_fit_without_labels_says_so(spark):
    frame = spark.createDataFrame(
        [(r["Subject"] + r["Body"], r["Label"]) for r in ROWS], ["Text", "Label"]
    )
    predicted = FeatBoost(recipe="tf-idf").fit(frame).transform(frame).toPandas()
    assert (predicted.prediction == predicted.Label).mean() > 0.95
    with pytest.warns(UserWarning, match="No row has a label.*'category'"):
        FeatBoost(recipe="tf-idf").fit(frame.withColumnRenamed("Label", "category"))


def test_numeric_labels_index_the_probabilities_and_nan_is_no_label(spark):
    numbers = {"housing": 0.0, "parks": 2.0, "transport": 10.0, "waste": 1.0}
    rows = [(row["Subject"] + row["Body"], numbers[row["Label"]]) for row in ROWS]
    frame = spark.createDataFrame(rows, ["text", "label"])
    model = FeatBoost(recipe="tf-idf").fit(frame.union(spark.createDataFrame([("x", math.nan)])))
    predicted = model.transform(frame).cache()
    found = predicted.toPandas()
    expected = log_loss(found.label, np.vstack(found.probability), labels=range(11))
    assert MulticlassClassificationEvaluator(metricName="logLoss").evaluate(
        predicted
    ) == pytest.approx(expected)
    assert expected < 0.2
    predicted.unpersist()
    last = LogisticRegression(maxIter=2)
    assert (
        Pipeline(stages=[model.copy().setPredictionCol(""), last])
        .fit(frame)
        .transform(frame)
        .first()
        .probability
    )


def test_a_model_of_format_1_says_that_it_has_no_probabilities(tmp_path):
    run, new = ROOT / "tests/stored/format-1/run", save([{"text": "bins"}], tmp_path / "new")
    assert not command("predict", run, new, "--out", tmp_path / "out")
    assert list(table(tmp_path / "out")) == ["id", "prediction", "score"]
    assert "no probabilities" in command("predict", run, new, "--out", tmp_path / "x", "--top", 2)
    with pytest.raises(FeatBoostError, match="no probabilities"):
        featboost_spark.load(run).predict_proba(["bins"])


def test_a_loaded_model_is_a_fitted_scikit_learn_transformer_and_classifier():
    from sklearn.base import clone
    from sklearn.metrics import get_scorer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    model = featboost_spark.load(ROOT / "tests/stored/format-1/run")
    texts, labels = [row["Subject"] + row["Body"] for row in ROWS], [row["Label"] for row in ROWS]
    pipeline = clone(make_pipeline(model, LinearSVC())).fit(texts, labels)
    assert (
        pipeline.predict(texts).tolist()
        == LinearSVC().fit(model.transform(texts), labels).predict(model.transform(texts)).tolist()
    )
    assert get_scorer("accuracy")(model, texts, labels) == model.score(texts, labels) > 0.5
    names = pipeline[:-1].get_feature_names_out()
    assert len(set(names)) == len(model.feature_names)
    assert any(":" in name for name in model.feature_names) and not re.search(
        '[ :,<"]', "".join(names)
    )
