from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from featboost_spark.core.step import describe_column
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.reading.corpus import read_corpus
from featboost_spark.io.columns import Columns
from featboost_spark.recipes.building import build_features
from featboost_spark.recipes.context import FitContext
from featboost_spark.recipes.loading import load_recipe
from featboost_spark.workflows.documents import load_documents

ROOT = Path(__file__).parents[2]


@pytest.fixture
def build(spark, tmp_path):
    messages = pyarrow.csv.read_csv(ROOT / "examples" / "messages.csv")[:50]

    def built(labels, source="pca-ga", **overrides):
        columns = {"text": messages["text"]} | ({"label": labels(messages)} if labels else {})
        pq.write_table(pa.table(columns), tmp_path / "input.parquet")
        corpus = read_corpus(
            Cluster(spark.sparkContext), str(tmp_path / "input.parquet"), Columns()
        )
        recipe = load_recipe(source, overrides)
        fitted = build_features(load_documents(corpus).blocks, recipe, FitContext())
        features = fitted.rows.collect("features")
        described = describe_column([stage.link() for stage in fitted.stages], "features")
        return features["features"], described, fitted.findings

    return built


def with_a_class_of_one(messages):
    return ["alone", *messages["label"].to_pylist()[1:]]


def test_fifty_documents_with_a_class_of_one_keep_to_max_features(build):
    features, described, findings = build(with_a_class_of_one, max_features=4)
    assert 1 <= features.shape[1] == len(described) == findings["genetic"]["kept"] <= 4
    assert set(findings["genetic"]["history"][0]) == {
        "generation",
        "best_error",
        "mean_error",
        "size",
    }
    np.testing.assert_allclose(features.var(axis=0, ddof=1), described["variance"], rtol=1e-4)


def test_without_labels_the_first_components_are_the_features(build):
    features, described, findings = build(None, max_features=6)
    assert features.shape == (50, 6) and described["component"].to_pylist() == [1, 2, 3, 4, 5, 6]
    assert "genetic" not in findings and findings["pca"]["decided_by"] == "cap"
    assert findings["alpha"]["value"] < 1


def test_the_papers_scaled_columns_still_give_short_rows(build):
    features, _, findings = build(with_a_class_of_one, str(ROOT / "conf" / "pca-ga-paper.toml"))
    assert len(findings["genetic"]["history"]) == 7
    assert 0.05 < (features**2).sum(axis=1).mean() < 1
