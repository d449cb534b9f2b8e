"""Runs on a site's own Spark 3.5, from this environment with its newer PySpark."""

import json
import os
import subprocess
import sys

import pytest

from tests.helpers import ROOT, SAMPLE

pytestmark = pytest.mark.cluster


@pytest.fixture
def site(tmp_path):
    """The variables at a site, whose Spark is the one that `make test-cluster` installs."""
    (home,) = ROOT.glob(".venv-lowest/lib/python*/site-packages/pyspark")
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf" / "spark-defaults.conf").write_text("spark.ui.enabled false\n")
    return os.environ | {
        "SPARK_HOME": str(home),
        "SPARK_CONF_DIR": str(tmp_path / "conf"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.12",
        "PYSPARK_PYTHON": sys.executable,
    }


def accuracy(run):
    return json.loads((run / "metrics.json").read_text())["accuracy"]


def test_the_sites_spark_submit_runs_a_job_on_separate_executors(site, tmp_path):
    command = [f"{site['SPARK_HOME']}/bin/spark-submit", "--master", "local-cluster[2,1,1024]"]
    command += [ROOT / "jobs" / "run.py", SAMPLE, "--out", tmp_path / "run"]
    subprocess.run(command, env=site, cwd=tmp_path, check=True)
    assert accuracy(tmp_path / "run") > 0.8


def test_the_command_uses_the_sites_pyspark_and_finds_its_hive_table(site, tmp_path):
    database = f"jdbc:derby:{tmp_path}/catalog;create=true"
    (tmp_path / "conf" / "hive-site.xml").write_text(
        "<configuration><property><name>javax.jdo.option.ConnectionURL</name>"
        f"<value>{database}</value></property></configuration>"
    )
    options = f"path '{SAMPLE}', header true, multiLine true, escape '\"'"
    create = (
        f"CREATE TABLE mail (id string, text string, label string) USING csv OPTIONS ({options})"
    )
    command = [f"{site['SPARK_HOME']}/bin/spark-sql", "-e", create]
    subprocess.run(command, env=site, cwd=tmp_path, check=True)

    command = [sys.executable, "-m", "featboost_spark", "run", "table:mail", "--recipe", "tf-idf"]
    subprocess.run([*command, "--out", "run"], env=site, cwd=tmp_path, check=True)
    assert accuracy(tmp_path / "run") > 0.7
