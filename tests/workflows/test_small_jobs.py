"""Small jobs run without a JVM, and give what Spark gives."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest

from featboost_spark.cli.small_jobs import is_small_job
from featboost_spark.engine import private
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.in_process import InProcessContext
from tests.helpers import ROOT, SAMPLE, command, features_by_id, metrics_of, table

STORED = ROOT / "tests/stored/format-1"
ON_KEYS = ROOT / "tests/stored/format-3/models/join-on-keys"
WITHOUT_JAVA = """
import json, sys
from featboost_spark.cli import main
for words in json.loads(sys.argv[1]):
    try:
        main(words)
    except SystemExit as stopped:
        assert not stopped.code, stopped.code
"""


def jobs(folder):
    run, pooled = STORED / "run", STORED / "models/entity-cf"
    return [
        list(map(str, words))
        for words in (
            ["predict", run, SAMPLE, "--keep", "text", "--out", folder / "predicted.csv"],
            ["transform", pooled, SAMPLE, "--out", folder / "features"],
            ["transform", ON_KEYS, SAMPLE, "--out", folder / "on-keys"],
            ["phrases", SAMPLE, "--out", folder / "phrases"],
            ["evaluate", run, SAMPLE, "--against", pooled, "--out", folder / "evaluated"],
        )
    ]


def test_small_jobs_need_no_java_and_give_what_spark_gives(spark, tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    environment = {"PATH": "", "JAVA_HOME": str(tmp_path), "HOME": os.getenv("HOME", "")}
    program = [sys.executable, "-c", WITHOUT_JAVA, json.dumps(jobs(here))]
    subprocess.run(program, env=environment, cwd=ROOT, check=True)
    assert not any(command(*words) for words in jobs(there))

    pd.testing.assert_frame_equal(*(pd.read_csv(at / "predicted.csv") for at in (here, there)))
    pd.testing.assert_frame_equal(table(here / "phrases"), table(there / "phrases"))
    for name in ("features", "on-keys"):
        expected = features_by_id(there / name)[1]
        assert features_by_id(here / name)[1] == pytest.approx(expected, abs=1e-6)
    ours, theirs = (metrics_of(at / "evaluated") | {"seconds": None} for at in (here, there))
    assert ours == theirs


def test_only_a_small_local_job_outside_a_site_goes_without_spark(tmp_path, monkeypatch):
    monkeypatch.setattr(private, "has_jvm", lambda: False)
    monkeypatch.delenv("PYSPARK_SUBMIT_ARGS", raising=False)
    run, large = [str(STORED / "run")], tmp_path / "large.csv"
    large.write_text("text\n" + "some words\n" * 800_000)
    assert is_small_job(str(SAMPLE), "out.csv", run)
    assert not is_small_job(str(large), "out.csv", run)
    assert not is_small_job(str(SAMPLE), "hdfs:///out", run)
    assert not is_small_job("shop.reviews", "out.csv", run)
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))  # A bare path may then be on HDFS.
    assert not is_small_job(str(SAMPLE), "out.csv", run)


def test_a_dataset_in_this_process_has_the_partitions_of_one_on_spark(spark):
    def results(context):
        numbers = Dataset.of(Cluster(context), list(range(12)), 3).compute()
        pairs = numbers.map(lambda n: (n % 5, n))
        joined = pairs.join(pairs.flat_map(lambda pair: [pair] * (pair[1] % 2)), partitions=2)
        return (
            joined.map_partitions(
                lambda at, rows: [(at, k, *map(sorted, v)) for k, *v in rows]
            ).collect(),
            sorted(numbers.cross(numbers.followed_by(numbers)).collect()),
            numbers.map(lambda n: (n, str(n))).reduce(lambda a, b: f"({a} {b})"),
            numbers.take(5),
        )

    assert results(InProcessContext()) == results(spark.sparkContext)
