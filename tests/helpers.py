"""Small corpora, and runs on them, for the tests of whole workflows."""

import csv
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from featboost_spark import read_features
from featboost_spark.cli import main
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.io.columns import Columns
from featboost_spark.recipes.loading import load_recipe
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.run import run

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "examples" / "messages.csv"


def sample_rows():
    with SAMPLE.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def save(rows, path, files=1):
    """Rows as a folder of Parquet files."""
    path.mkdir()
    for part in range(files):
        pq.write_table(pa.Table.from_pylist(rows[part::files]), path / f"{part}.parquet")
    return path


def request_for(source, out, recipe="tf-idf", settings=None, test=None, overwrite=False, **columns):
    chosen = load_recipe(recipe, {"baseline": False} | (settings or {}))
    return Request(
        str(source), str(out), test and str(test), chosen, Columns(**columns), overwrite=overwrite
    )


def run_on(source, out, *arguments, **options):
    run(request_for(source, out, *arguments, **options))
    return json.loads((out / "metrics.json").read_text())


def features_by_id(folder, split=None):
    found = read_features(folder, split)
    order = found.rows["id"].to_pandas().argsort().to_numpy()
    return found.rows.take(order), found.matrix[order].toarray()


def table(path):
    return pq.read_table(path).to_pandas().sort_values("id", kind="stable", ignore_index=True)


def dataset_of(spark, items, partitions=2):
    return Dataset.of(Cluster(spark.sparkContext), items, partitions)


def command(*words):
    """Run the command line in this process. Returns its error message, or 0."""
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, words)))
    return stopped.value.code


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())
