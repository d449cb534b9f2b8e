import json
import random
import shutil

import numpy as np
import pytest
from pyspark.ml.classification import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score

import featboost_spark
from featboost_spark import FeatBoostError
from featboost_spark.core.progress import Progress
from featboost_spark.engine import arranging
from featboost_spark.engine.cluster import Cluster
from featboost_spark.workflows import new_documents
from tests.helpers import features_by_id, request_for, run_on, sample_rows, save, table
from tests.viewfs import mount

pytestmark = pytest.mark.usefixtures("spark")

ROWS = sample_rows()
TEST = [row for row in ROWS if row["label"]][:60]
TRAIN = [row for row in ROWS if row not in TEST]


@pytest.fixture(scope="module", autouse=True)
def small_blocks():
    """So that the sample spans several blocks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arranging, "_SMALLEST_BLOCK_BYTES", 10_000)
        yield


@pytest.fixture(scope="module", params=["auto", "entity-cf", "pca-ga"])
def finished(request, spark, small_blocks, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    train, test = save(TRAIN, folder / "train"), save(TEST, folder / "test")
    metrics = run_on(train, folder / "run", request.param, {"long_form": True}, test)
    return request.param, folder, metrics


def test_metrics_are_those_of_the_written_predictions(finished):
    _, folder, metrics = finished
    predictions = table(folder / "run" / "predictions")
    scored = predictions[predictions.split == "test"]
    assert (len(scored), len(predictions)) == (60, 90)
    assert metrics["accuracy"] == pytest.approx(accuracy_score(scored.label, scored.prediction))
    macro = f1_score(scored.label, scored.prediction, average="macro")
    assert metrics["macro_f1"] == pytest.approx(macro)
    assert metrics["accuracy"] > 0.4
    assert metrics["documents"]["read"] == len(ROWS)


def test_features_feed_mllib_as_they_are(spark, finished):
    _, folder, metrics = finished
    frame = spark.read.parquet(str(folder / "run" / "features"))
    assert frame.columns == ["id", "split", "label", "label_index", "features"]
    model = LogisticRegression(labelCol="label_index", maxIter=3).fit(
        frame.where("split = 'train'")
    )
    assert model.numFeatures == metrics["features"]
    named = frame.schema["features"].metadata["ml_attr"]["attrs"]["numeric"]
    assert [entry["name"] for entry in named] == featboost_spark.load(folder / "run").feature_names


def test_the_long_form_holds_the_same_values(finished):
    _, folder, _ = finished
    rows, matrix = features_by_id(folder / "run")
    cells = table(folder / "run" / "features_long")
    rebuilt = np.zeros_like(matrix)
    rebuilt[np.searchsorted(rows["id"].to_pylist(), cells["id"]), cells["index"]] = cells["value"]
    np.testing.assert_array_equal(rebuilt, matrix)


def test_order_files_partitions_and_test_rows_change_nothing(finished, tmp_path, monkeypatch):
    recipe, folder, _ = finished
    chance = random.Random(0)
    others = [
        {
            "id": f"new{at}",
            "text": f"zebra quartz {row['text'][::-1]}",
            "label": chance.choice(TEST)["label"],
        }
        for at, row in enumerate(TEST[:45])
    ]
    train, test = save(TRAIN[::-1], tmp_path / "train", 7), save(others, tmp_path / "test", 2)
    monkeypatch.setattr(Cluster, "partitions_for", lambda *_: 3)
    run_on(train, tmp_path / "run", recipe, test=test)
    before, after = (features_by_id(path / "run", "train")[1] for path in (folder, tmp_path))
    np.testing.assert_allclose(after, before, atol=1e-6)
    before, after = (featboost_spark.load(path / "run") for path in (folder, tmp_path))
    texts = [row["text"] for row in ROWS + others]
    assert after.feature_names == before.feature_names
    np.testing.assert_allclose(after.scores(texts), before.scores(texts), atol=1e-6)


def test_the_recorded_recipe_gives_the_same_result_again(finished, tmp_path):
    _, folder, metrics = finished
    recorded = str(folder / "run" / "metrics.json")
    again = run_on(folder / "train", tmp_path / "run", recorded, test=folder / "test")
    assert (again["recipe"], again["accuracy"]) == (metrics["recipe"], metrics["accuracy"])
    before, after = (features_by_id(path / "run")[1] for path in (folder, tmp_path))
    np.testing.assert_allclose(after, before, atol=1e-6)


def test_new_documents_get_the_values_of_the_test_rows(finished, tmp_path):
    _, folder, _ = finished
    run, (rows, expected) = folder / "run", features_by_id(folder / "run", "test")
    wanted = table(run / "predictions").query("split == 'test'").reset_index()
    unlabelled = save([{"id": row["id"], "text": row["text"]} for row in TEST], tmp_path / "new", 3)

    new_documents.transform(str(run), request_for(unlabelled, tmp_path / "features"), Progress())
    np.testing.assert_allclose(features_by_id(tmp_path / "features")[1], expected, atol=1e-6)
    new_documents.predict(str(run), request_for(unlabelled, tmp_path / "predicted"), Progress())
    predicted = table(tmp_path / "predicted")
    assert list(predicted) == ["id", "prediction", "score", "probability", "familiarity"]
    assert predicted.prediction.equals(wanted.prediction)
    np.testing.assert_allclose(predicted.score, wanted.score, atol=1e-5)

    model, texts = featboost_spark.load(run), {row["id"]: row["text"] for row in TEST}
    texts = [texts[name] for name in rows["id"].to_pylist()]
    np.testing.assert_allclose(model.transform(texts).toarray(), expected, atol=1e-6)
    assert model.predict(texts) == list(wanted.prediction)
    assert model.predict([]) == []
    assert len(model.predict(["", None])) == 2
    assert model.transform(["", None]).nnz == 0


def test_an_explanation_adds_up_to_the_score(finished):
    model = featboost_spark.load(finished[1] / "run")
    text = TEST[0]["text"]
    explained, blank = model.explain(text, most=10_000), model.scores([""])[0]
    assert explained.prediction == model.predict([text])[0]
    intercept = blank[list(model.classes).index(explained.prediction)]
    total = sum(share for _, _, share in explained.features) + intercept
    assert total == pytest.approx(explained.scores[explained.prediction], abs=1e-4)


def test_a_damaged_or_newer_model_is_refused(finished, tmp_path):
    run = shutil.copytree(finished[1] / "run", tmp_path / "run")
    for part in [path for path in (run / "model").rglob("*") if path.is_file()]:
        whole = part.read_bytes()
        part.write_bytes(whole[: len(whole) // 2])
        with pytest.raises(FeatBoostError, match="damaged"):
            featboost_spark.load(run)
        part.write_bytes(whole)
    manifest = run / "model" / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(FeatBoostError, match="Upgrade"):
        featboost_spark.load(run)


def test_a_run_works_on_another_hadoop_file_system(spark, tmp_path):
    save(ROWS, tmp_path / "in")
    root = mount(spark, tmp_path)
    settings = {"candidates.shard_values": 400}
    featboost_spark.workflows.run.run(
        request_for(f"{root}/in", f"{root}/far", "entity-cf", settings)
    )
    run_on(tmp_path / "in", tmp_path / "near", "entity-cf")
    far, near = (features_by_id(tmp_path / name)[1] for name in ("far", "near"))
    np.testing.assert_allclose(far, near, atol=1e-9)
    new_documents.transform(f"{root}/far", request_for(f"{root}/in", f"{root}/again"), Progress())
    np.testing.assert_allclose(features_by_id(tmp_path / "again")[1], near, atol=1e-9)
    candidates = table(tmp_path / "far" / "candidates")
    assert set(candidates.candidate_id) <= {row["id"] for row in ROWS}
    assert not (candidates.id == candidates.candidate_id).any()
