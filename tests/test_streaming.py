"""Scoring in Structured Streaming."""

import pytest

from featboost_spark import FeatBoost, FeatBoostError, FeatBoostModel, load
from tests.helpers import ROOT, sample_rows, save

STORED = ROOT / "tests" / "stored" / "format-1"


@pytest.fixture
def stream(spark, tmp_path):
    save([{"text": row["text"]} for row in sample_rows()[:40]], tmp_path / "in", files=2)
    reader = spark.readStream.schema("text string").option("maxFilesPerTrigger", 1)
    return reader.parquet(str(tmp_path / "in"))


def test_a_stream_gets_the_predictions_of_load(spark, stream, tmp_path):
    scored = FeatBoostModel.from_run(STORED / "run").transform(stream)
    writer = scored.writeStream.trigger(availableNow=True)
    query = writer.start(str(tmp_path / "out"), checkpointLocation=str(tmp_path / "checkpoint"))
    query.awaitTermination()
    rows = spark.read.parquet(str(tmp_path / "out")).collect()
    assert (len(rows), query.lastProgress["batchId"]) == (40, 1)
    expected = load(STORED / "run").predict([row.text for row in rows])
    assert [row.prediction for row in rows] == list(expected)


def test_a_model_with_a_pool_scores_a_stream_by_batches(stream, tmp_path):
    folder, rows = STORED / "models" / "entity-cf", []
    model = FeatBoostModel.from_run(folder)
    with pytest.raises(FeatBoostError, match="foreachBatch"):
        model.transform(stream)
    writer = stream.writeStream.foreachBatch(
        lambda batch, _: rows.extend(model.transform(batch).collect())
    )
    writer.trigger(once=True).start(checkpointLocation=str(tmp_path / "at")).awaitTermination()
    assert len(rows) == 40
    assert [row.prediction for row in rows] == list(load(folder).predict([r.text for r in rows]))


def test_fitting_refuses_a_stream(stream):
    with pytest.raises(FeatBoostError, match="not a stream"):
        FeatBoost().fit(stream.selectExpr("text", "text AS label"))
