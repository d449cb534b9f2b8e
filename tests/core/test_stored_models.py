"""What a release wrote keeps its results. Add a folder for each format; never redo one."""

import json

import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import StringIndexer

import featboost_spark
from featboost_spark import FeatBoostModel
from featboost_spark.core.format import FORMAT_VERSION
from tests.helpers import ROOT, sample_rows

STORED = ROOT / "tests" / "stored"
FIRST = STORED / "format-1"


def expected_of(folder):
    inside = folder / "expected.json"
    return json.loads((inside if inside.exists() else folder.with_suffix(".json")).read_text())


@pytest.mark.parametrize(
    "folder",
    [*sorted(STORED.glob("format-*/models/*")), FIRST / "run", FIRST / "featboost-model"],
    ids=lambda path: str(path.relative_to(STORED)),
)
def test_a_released_model_gives_the_features_and_scores_that_it_gave(folder):
    expected, model = expected_of(folder), featboost_spark.load(folder)
    features = model.transform(expected["texts"]).toarray()
    np.testing.assert_allclose(features, expected["features"], atol=1e-6)
    np.testing.assert_allclose(model.scores(expected["texts"]), expected["scores"], atol=1e-5)
    assert model.feature_names == expected["names"]


@pytest.mark.parametrize(
    "folder", sorted(STORED.glob("format-[!1]/models/*")), ids=lambda p: p.name
)
def test_a_released_model_gives_the_probabilities_that_it_gave(folder):
    expected, model = expected_of(folder), featboost_spark.load(folder)
    texts = expected["texts"]
    assert model.predict(texts) == expected["predictions"]
    np.testing.assert_allclose(model.predict_proba(texts), expected["probabilities"], atol=1e-5)
    familiarity = model.predictions(texts)["familiarity"]
    np.testing.assert_allclose(familiarity, expected["familiarity"], atol=2e-3)


def test_the_present_format_has_stored_models():
    assert list(STORED.glob(f"format-{FORMAT_VERSION}/models/*"))


def test_a_released_feature_set_is_read_whole():
    found, expected = featboost_spark.read_features(FIRST / "run"), expected_of(FIRST / "run")
    assert found.matrix.shape == (expected["rows"], len(expected["names"]))
    assert found.matrix.sum() == pytest.approx(expected["sum"])


@pytest.mark.parametrize(
    ("name", "open_it"),
    [("run", FeatBoostModel.from_run), ("featboost-model", FeatBoostModel.load)],
)
def test_released_models_predict_on_spark_and_can_be_saved_again(spark, name, open_it, tmp_path):
    expected, model = expected_of(FIRST / name), open_it(str(FIRST / name))
    frame = spark.createDataFrame(list(enumerate(expected["texts"])), ["n", "text"])
    rows = sorted(model.transform(frame).collect())
    assert [row.prediction for row in rows] == expected["predictions"]
    assert list(rows[0].asDict()) == ["n", "text", "features", "prediction", "score"]
    model.save(str(tmp_path / "again"))
    again = featboost_spark.load(tmp_path / "again").scores(expected["texts"])
    np.testing.assert_allclose(again, expected["scores"], atol=1e-5)


def test_a_released_pipeline_of_every_stage_gives_the_columns_that_it_gave(spark):
    expected = expected_of(FIRST / "pipeline-model")
    frame = spark.createDataFrame(list(enumerate(expected["text"])), ["n", "text"]).coalesce(1)
    rows = sorted(PipelineModel.load(str(FIRST / "pipeline-model")).transform(frame).collect())
    assert list(rows[0].asDict()) == ["n", *expected]
    for name, values in expected.items():
        if hasattr(rows[0][name], "toArray"):
            np.testing.assert_allclose([row[name].toArray() for row in rows], values, atol=1e-6)
        else:
            assert [row[name] for row in rows] == values


def test_a_released_pipeline_that_was_never_fitted_can_be(spark):
    stages = Pipeline.load(str(FIRST / "pipeline")).getStages()
    assert stages[2].getMaxFeatures() == 25
    frame = spark.createDataFrame([row for row in sample_rows() if row["label"]])
    chosen = [StringIndexer(inputCol="label", outputCol="class"), stages[0], stages[2], stages[10]]
    rows = Pipeline(stages=chosen).fit(frame).transform(frame).collect()
    assert np.mean([row.svm.toArray().argmax() == row["class"] for row in rows]) > 0.5


ODD_TEXTS = [
    "",
    None,
    "ΟΔΟΣ İstanbul ﬁne ＡＢＣ café &amp; &lt;b&gt; 我们 🎉",
    "<p>The <b>bins</b> were not collected</p>",
    "don't " + "x" * 200 + " a b c!? 12345678 123456789 1234567",
]


@pytest.mark.parametrize(
    "folder", sorted(STORED.glob("format-*/models/*")), ids=lambda p: str(p.relative_to(STORED))
)
def test_a_text_alone_gives_what_it_gives_in_a_batch(folder):
    model, texts = featboost_spark.load(folder), expected_of(folder)["texts"][:5]
    texts += ODD_TEXTS * isinstance(texts[0], str)
    features = np.vstack([model.transform([text]).toarray() for text in texts])
    np.testing.assert_allclose(features, model.transform(texts).toarray(), atol=1e-6)
    scores = np.vstack([model.scores([text]) for text in texts])
    np.testing.assert_allclose(scores, model.scores(texts), atol=1e-6)
    assert [model.predict([text])[0] for text in texts] == model.predict(texts)
