"""Whole runs in processes of their own: on a standalone cluster, and killed on the way."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import sysconfig
import tarfile
import time
import venv
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

from benchmarks.standalone import cluster, environment_with, kill_tree, submit_command
from featboost_spark import read_features
from tests.helpers import ROOT, sample_rows, save

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    rows, chance = [row for row in sample_rows() if row["label"]], random.Random(0)
    mixed = [
        row
        | {"id": str(at), "text": " ".join(r["text"] for r in [row, row, *chance.sample(rows, 2)])}
        for at, row in enumerate(chance.choices(rows, k=9000))
    ]
    return save(mixed, tmp_path_factory.mktemp("corpus") / "in", 3)


def local_command(corpus, out, recipe):
    return [
        sys.executable,
        "-m",
        "featboost_spark",
        "run",
        corpus,
        "--out",
        out,
        "--recipe",
        recipe,
    ]


@pytest.fixture(scope="module")
def calm(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("calm")

    def features_of(recipe):
        if not (folder / recipe).exists():
            subprocess.run(local_command(corpus, folder / recipe, recipe), check=True)
        return read_features(folder / recipe)

    return features_of


@pytest.fixture(scope="module")
def standalone(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT], check=True
    )
    return next(folder.glob("*.whl"))


def bare_environment(folder):
    """A Python with this one's libraries, but without the package. Returns its site-packages."""
    venv.create(folder, symlinks=True)
    site = next(folder.glob("lib/python*/site-packages"))
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    check = [folder / "bin" / "python", "-c", "import featboost_spark.version"]
    assert subprocess.run(check, cwd=folder, capture_output=True).returncode
    return site


def assert_same(out, expected):
    found = read_features(out)
    assert (found.names, found.rows) == (expected.names, expected.rows)
    assert np.abs(found.matrix - expected.matrix).max() < 1e-6


def wait_for_stages(out, count, process):
    work = Path(out, "_featboost_work")
    while not work.exists() or len(list(work.glob("finished/*"))) < count:
        assert process.poll() is None, "The run ended before it could be disturbed."
        time.sleep(0.01)


def test_the_wheel_holds_the_notice(wheel):
    with zipfile.ZipFile(wheel) as archive:
        (notice,) = [archive.read(n).decode() for n in archive.namelist() if n.endswith("/NOTICE")]
        weights = [name for name in archive.namelist() if name.endswith(".npz")]
    assert weights
    assert [name for name in weights if name not in notice] == []


def test_the_package_reaches_executors_without_a_home_by_py_files_alone(
    standalone, wheel, corpus, calm, tmp_path
):
    bare_environment(tmp_path / "env")
    options = ["--py-files", shutil.copy(wheel, tmp_path / "featboost_spark.zip")]
    options += ["--conf", f"spark.executorEnv.HOME={os.devnull}"]
    arguments = [corpus, "--out", tmp_path / "run", "--recipe", "entity-cf"]
    command = submit_command(standalone[0], "run", *arguments, options=options)
    subprocess.run(
        command, env=environment_with(tmp_path / "env/bin/python"), cwd=tmp_path, check=True
    )
    assert_same(tmp_path / "run", calm("entity-cf"))


def test_the_package_reaches_executors_in_a_packed_environment(
    standalone, wheel, corpus, calm, tmp_path
):
    shutil.unpack_archive(wheel, bare_environment(tmp_path / "env"), "zip")
    with tarfile.open(tmp_path / "env.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "env", ".")
    options = ["--archives", f"{tmp_path}/env.tar.gz#env"]
    command = submit_command(
        standalone[0], "run", corpus, "--out", tmp_path / "run", options=options
    )
    environment = environment_with() | {"PYSPARK_PYTHON": "./env/bin/python"}
    subprocess.run(command, env=environment, cwd=tmp_path / "env" / "lib", check=True)
    assert_same(tmp_path / "run", calm("auto"))


def test_a_site_that_names_a_cluster_gets_an_untuned_driver(standalone, corpus, calm, tmp_path):
    settings = {"master": standalone[0], "driver.host": "127.0.0.1", "ui.enabled": "false"}
    lines = [f"spark.{key} {value}\n" for key, value in settings.items()]
    (tmp_path / "spark-defaults.conf").write_text("".join(lines))
    command = [*local_command(corpus, tmp_path / "run", "auto"), "--conf=spark.driver.memory=900m"]
    with psutil.Popen(command, env=os.environ | {"SPARK_CONF_DIR": str(tmp_path)}) as driver:
        wait_for_stages(tmp_path / "run", 1, driver)
        (java,) = driver.children()
        assert all(worker.children() for worker in standalone[1])
        assert "SPARK_LOCAL_IP" not in java.environ()
        assert "-Xmx900m" in java.cmdline()
        assert "-XX:TieredStopAtLevel=1" not in java.cmdline()
        assert driver.wait() == 0
    assert_same(tmp_path / "run", calm("auto"))


@pytest.mark.parametrize("recipe", ["auto", "entity-cf"])
def test_a_killed_executor_changes_nothing(standalone, corpus, calm, tmp_path, recipe):
    url, workers = standalone
    command = submit_command(url, "run", corpus, "--out", tmp_path / "run", "--recipe", recipe)
    with psutil.Popen(command, env=environment_with()) as driver:
        wait_for_stages(tmp_path / "run", 1, driver)
        # The executor of an earlier test may still be ending.
        executor = max(workers[0].children(), key=psutil.Process.create_time)
        kill_tree(executor)
        assert driver.wait() == 0
    assert_same(tmp_path / "run", calm(recipe))


@pytest.mark.parametrize(
    ("recipe", "stages"),
    [("auto", 3), ("entity-cf", 2), ("pca-ga", 2)],
)
def test_a_killed_driver_resumes_to_the_same_features(corpus, calm, tmp_path, recipe, stages):
    command = local_command(corpus, tmp_path / "run", recipe)
    with psutil.Popen(command) as driver:
        wait_for_stages(tmp_path / "run", stages, driver)
        kill_tree(driver)
    assert not (tmp_path / "run" / "_SUCCESS").exists()
    subprocess.run(command, check=True)
    assert len(json.loads((tmp_path / "run" / "metrics.json").read_text())["resumed"]) >= stages
    assert_same(tmp_path / "run", calm(recipe))


@pytest.mark.parametrize("moment", ["starting", "working"])
def test_ctrl_c_gets_one_line_and_leaves_no_process(corpus, tmp_path, moment):
    command = local_command(corpus, tmp_path / "run", "auto")
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    # A test that was started in the background would pass on its deafness to Ctrl-C.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with psutil.Popen(command, preexec_fn=listen, **options) as driver:
        if moment == "working":
            wait_for_stages(tmp_path / "run", 1, driver)
        while not any(child.name() == "java" for child in driver.children()):
            assert driver.poll() is None
            time.sleep(0.01)
        family = driver.children(recursive=True)
        os.killpg(driver.pid, signal.SIGINT)
        said = driver.communicate(timeout=120)[1]
    assert (driver.returncode, said.splitlines()[-1]) == (130, "featboost: interrupted")
    assert "Traceback" not in said
    assert not family[0].is_running()
    _, left = psutil.wait_procs(family, timeout=5)
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []


def test_local_mode_listens_on_loopback_only(corpus, tmp_path):
    with psutil.Popen(local_command(corpus, tmp_path / "run", "auto")) as driver:
        wait_for_stages(tmp_path / "run", 1, driver)
        family = {process.pid for process in [driver, *driver.children(recursive=True)]}
        listening = [
            c for c in psutil.net_connections() if c.pid in family and c.status == "LISTEN"
        ]
    assert {c.laddr.ip.removeprefix("::ffff:") for c in listening} == {"127.0.0.1"}
