"""What pyspark.ml asks of a stage, checked on each of ours."""

import json
import subprocess
import sys

import numpy as np
import pytest
from pyspark.ml import Estimator, Pipeline, PipelineModel
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.feature import Normalizer, StringIndexer
from pyspark.ml.linalg import Vector, Vectors
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder

import featboost_spark as fb
from featboost_spark.engine.params import Configured
from featboost_spark.stages.classifiers.estimator import CLASSIFIERS
from tests.encoders import save_encoder
from tests.helpers import sample_rows

VECTORS = {"inputCol": "vector", "outputCol": "out"}
STAGES = [
    fb.WordTokenizer(outputCol="out", style="rich"),
    fb.PhraseExtractor(outputCol="out"),
    fb.TermVectorizer(outputCol="out", ngramRange=(1, 2)),
    fb.EntityVectorizer(inputCol="tokens", outputCol="out"),
    fb.WordVectors(outputCol="out", dimensions=4),
    fb.SentenceEncoder(outputCol="out"),  # The fixture `frame` gives it a model.
    fb.CandidateFilling(**VECTORS),
    fb.InnerProductFilling(**VECTORS),
    fb.PrincipalComponents(**VECTORS, components=3),
    fb.GeneticSelector(**VECTORS, generations=2, folds=3),
    fb.InformationGainSelector(**VECTORS),
    fb.BudgetSelector(**VECTORS, maxFeatures=6),
    *(
        kind(featuresCol="vector", rawPredictionCol="out", rounds=5, mostIterations=3)
        for kind in CLASSIFIERS.values()
    ),
    fb.FeatBoost(featuresCol="out", recipe="entity-cf", options={"entities.min_df": 1}),
]
each_stage = pytest.mark.parametrize("stage", STAGES, ids=lambda stage: type(stage).__name__)


@pytest.fixture(scope="module")
def frame(spark, tmp_path_factory):
    [encoder] = (stage for stage in STAGES if isinstance(stage, fb.SentenceEncoder))
    encoder.setModel(str(save_encoder(tmp_path_factory.mktemp("encoder"))))
    random, rows = np.random.default_rng(0), []
    for at, row in enumerate(sample_rows()[:60]):
        values = random.integers(0, 3, 10) * (random.random(10) < 0.6) + 2.0 * (
            np.arange(10) == at % 3
        )
        sparse = Vectors.sparse(10, {j: value for j, value in enumerate(values) if value})
        vector = Vectors.dense(values) if at % 2 else sparse
        rows.append((at, row["text"], row["text"].split(), vector, float(at % 3)))
    return spark.createDataFrame(rows, ["n", "text", "tokens", "vector", "label"]).cache()


@pytest.fixture(scope="module")
def fitted(frame):
    models = {}

    def model_of(stage):
        if stage.uid not in models:
            model = fit(stage, frame)
            models[stage.uid] = model, outputs(model, frame)
        return models[stage.uid]

    return model_of


def fit(stage, frame):
    return stage.fit(frame) if isinstance(stage, Estimator) else stage


def outputs(model, frame):
    found = [row.out for row in sorted(model.transform(frame).select("n", "out").collect())]
    return [value.toArray().tolist() if isinstance(value, Vector) else value for value in found]


def assert_same(found, expected):
    if isinstance(expected[0][0], str):
        assert found == expected
    else:
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_every_public_stage_is_checked():
    public = (getattr(fb, name) for name in fb.__all__)
    stages = {kind for kind in public if isinstance(kind, type) and issubclass(kind, Configured)}
    assert stages - {type(stage) for stage in STAGES} == {fb.FeatBoostModel}


@each_stage
def test_params_are_documented_and_a_copy_is_independent(stage):
    assert all(param.doc for param in stage.params)
    copy = stage.copy({stage.seed: 7})
    assert (copy.getSeed(), stage.getSeed(), copy.uid) == (7, 0, stage.uid)
    assert copy.setSeed(8).settings == stage.settings
    with pytest.raises(TypeError, match="no Param typo"):
        type(stage)(typo=1)


@each_stage
def test_row_order_and_partitions_change_nothing(stage, frame, fitted):
    shuffled = frame.orderBy("text").repartition(3)
    assert_same(outputs(fit(stage, shuffled), frame), fitted(stage)[1])


@each_stage
def test_no_rows_give_no_rows_and_cannot_be_fitted(stage, frame, fitted):
    empty = frame.where("n < 0")
    transformed = fitted(stage)[0].copy().transform(empty)
    assert transformed.columns[:5] == frame.columns
    assert transformed.collect() == []
    if isinstance(stage, Estimator):
        with pytest.raises(fb.FeatBoostError, match=r"no rows|empty"):
            stage.fit(empty)


@each_stage
def test_a_missing_column_is_named(stage, frame, fitted):
    with pytest.raises(fb.FeatBoostError, match=r"No column .* The columns are: n, label"):
        fitted(stage)[0].transform(frame.select("n", "label"))


_FRESH_PROCESS = """
import json, sys
from pyspark.ml import Pipeline, PipelineModel
from pyspark.sql import SparkSession
from featboost_spark.engine.session import start_context
from tests.stages.test_every_stage import outputs

folder = sys.argv[1]
frame = SparkSession(start_context("local[2]")).read.parquet(f"{folder}/frame")
stages = Pipeline.load(f"{folder}/unfitted").getStages()
models = PipelineModel.load(f"{folder}/fitted").stages
pairs = zip(stages, models)
print(json.dumps([(s.settings.model_dump_json(), outputs(m, frame)) for s, m in pairs]))
"""


@pytest.mark.cluster
def test_every_stage_and_model_loads_in_a_fresh_process(frame, fitted, tmp_path):
    frame.write.parquet(str(tmp_path / "frame"))
    Pipeline(stages=STAGES).save(str(tmp_path / "unfitted"))
    PipelineModel([fitted(stage)[0] for stage in STAGES]).save(str(tmp_path / "fitted"))
    command = [sys.executable, "-c", _FRESH_PROCESS, tmp_path]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    for stage, (settings, found) in zip(STAGES, json.loads(done.stdout), strict=True):
        assert settings == stage.settings.model_dump_json()
        assert_same(found, fitted(stage)[1])


@pytest.fixture(scope="module")
def messages(spark):
    return spark.createDataFrame([row for row in sample_rows() if row["label"]])


def test_stages_cross_validate_beside_jvm_stages(messages):
    terms, svm = fb.TermVectorizer(outputCol="terms"), fb.OneAgainstRestSVM(labelCol="class")
    stages = [
        StringIndexer(inputCol="label", outputCol="class"),
        fb.WordTokenizer(stopWords="english"),
        terms,
        Normalizer(inputCol="terms", outputCol="features"),
        svm,
    ]
    validator = CrossValidator(
        estimator=Pipeline(stages=stages),
        estimatorParamMaps=ParamGridBuilder().addGrid(terms.maxFeatures, [3, 2000]).build(),
        evaluator=MulticlassClassificationEvaluator(labelCol="class", metricName="accuracy"),
        numFolds=2,
        seed=0,
    )
    narrow, wide = validator.fit(messages).avgMetrics
    assert narrow + 0.2 < wide


def test_featboost_predicts_labels_and_feeds_mllib(messages, tmp_path):
    model = fb.FeatBoost(maxFeatures=300).fit(messages)
    rows = model.transform(messages).collect()
    assert np.mean([row.prediction == row.label for row in rows]) > 0.9
    assert rows[0].features.size == len(model.featureNames) <= 300
    assert model.explain(rows[0].text).prediction == rows[0].prediction
    model.save(str(tmp_path / "model"))
    assert fb.load(tmp_path / "model").predict([rows[1].text]) == [rows[1].prediction]

    indexed = StringIndexer(inputCol="label", outputCol="class").fit(messages).transform(messages)
    features = model.copy({model.predictionCol: ""}).transform(indexed)
    assert LogisticRegression(labelCol="class", maxIter=5).fit(features).summary.accuracy > 0.9


def test_numeric_labels_give_predictions_that_evaluators_take(frame, fitted):
    predicted = fitted(STAGES[-1])[0].transform(frame)
    right = np.mean([row.prediction == row.label for row in predicted.collect()])
    assert (
        MulticlassClassificationEvaluator(metricName="accuracy").evaluate(predicted) == right > 0.6
    )
