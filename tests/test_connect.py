"""Scoring through a real Spark Connect server on loopback."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from pyspark.sql import SparkSession

from benchmarks.standalone import connect_server
from featboost_spark import FeatBoost, FeatBoostError, FeatBoostModel, WordTokenizer, load
from tests.helpers import ROOT, sample_rows, save

pytestmark = pytest.mark.connect

STORED = ROOT / "tests" / "stored" / "format-1"
TEXTS = [row["text"] for row in sample_rows()[:40]]


@pytest.fixture(scope="module")
def server_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("connect") / "server"


@pytest.fixture(scope="module")
def remote(server_folder):
    with connect_server(server_folder) as url:
        session = SparkSession.builder.remote(url).getOrCreate()
        yield session
        session.stop()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A run of today's default recipe, and its model saved under other Params, by classic Spark."""
    folder = tmp_path_factory.mktemp("saved")
    code = """if True:
        import sys
        from featboost_spark import FeatBoostModel
        from featboost_spark.engine.session import spark_context
        from tests.helpers import SAMPLE, Path, run_on

        with spark_context("local[2]"):
            run_on(SAMPLE, Path(sys.argv[1], "run"), "auto")
            model = FeatBoostModel.from_run(f"{sys.argv[1]}/run").setPredictionCol("topic")
            model.save(f"{sys.argv[1]}/model")
    """
    classic = {name: value for name, value in os.environ.items() if "SPARK_CONNECT" not in name}
    subprocess.run([sys.executable, "-c", code, folder], cwd=ROOT, env=classic, check=True)
    return folder


@pytest.fixture(scope="module")
def texts(remote):
    return remote.createDataFrame([(text,) for text in TEXTS], "text string")


def assert_as_load(rows, folder, prediction="prediction"):
    model, found = load(folder), [row.text for row in rows]
    assert sorted(found) == sorted(TEXTS)
    assert [row[prediction] for row in rows] == list(model.predict(found))
    features = np.array([row.features.toArray() for row in rows])
    assert np.abs(features - model.transform(found)).max() < 1e-6


@pytest.mark.parametrize("on_server", [False, True])
def test_runs_and_saved_models_score_as_load_does(saved, texts, server_folder, on_server):
    # A relative path that only the server's working folder has.
    place = shutil.copytree(saved, server_folder / "kept [1]").name if on_server else saved
    from_run, loaded = (
        FeatBoostModel.from_run(f"{place}/run"),
        FeatBoostModel.load(f"{place}/model"),
    )
    assert_as_load(from_run.transform(texts).collect(), saved / "run")
    assert_as_load(loaded.transform(texts).collect(), saved / "run", "topic")


def test_a_released_model_and_a_single_stage_work(texts):
    folder = STORED / "models" / "pca-ga"
    assert_as_load(FeatBoostModel.from_run(folder.as_uri()).transform(texts).collect(), folder)
    words = WordTokenizer(outputCol="words").transform(texts.selectExpr("'Late bus' AS text"))
    assert words.first().words == ["late", "bus"]


def test_a_stream_scores_as_load_does(remote, saved, tmp_path):
    save([{"text": text} for text in TEXTS], tmp_path / "in", files=2)
    reader = remote.readStream.schema("text string").option("maxFilesPerTrigger", 1)
    scored = FeatBoostModel.from_run(saved / "run").transform(reader.parquet(str(tmp_path / "in")))
    writer = scored.writeStream.trigger(availableNow=True)
    writer.start(str(tmp_path / "out"), checkpointLocation=str(tmp_path / "at")).awaitTermination()
    assert_as_load(remote.read.parquet(str(tmp_path / "out")).collect(), saved / "run")


def test_what_needs_rdds_is_refused_in_one_line(texts, tmp_path):
    pooled = STORED / "models" / "entity-cf"
    attempts = [
        ("Fitting needs a classic", lambda: FeatBoost().fit(texts.selectExpr("*", "1 AS label"))),
        ("candidate pool needs a classic", lambda: FeatBoostModel.from_run(pooled)),
        ("candidate pool needs a classic", lambda: FeatBoostModel.from_run(pooled.as_uri())),
        ("Saving", lambda: FeatBoostModel.from_run(STORED / "run").save(str(tmp_path / "model"))),
        ("has a model in nowhere", lambda: FeatBoostModel.from_run("nowhere")),
    ]
    for message, attempt in attempts:
        with pytest.raises(FeatBoostError, match=message) as refusal:
            attempt()
        assert "\n" not in str(refusal.value)
