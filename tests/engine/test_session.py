"""Starting Spark as a guest, and naming what is wrong with a set-up."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pyspark
import pytest

from featboost_spark.engine import installation, jvm, session, versions
from featboost_spark.engine.failures import task_errors
from featboost_spark.errors import FeatBoostError
from tests.helpers import ROOT

TUNING = {"SPARK_LOCAL_IP", "SPARK_DRIVER_MEMORY", "SPARK_SUBMIT_OPTS"}


@pytest.fixture
def site(tmp_path, monkeypatch):
    for name in [*TUNING, "MASTER", "PYSPARK_SUBMIT_ARGS", "HADOOP_CONF_DIR"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    return tmp_path


def tuning(settings=None, local_data=True):
    return TUNING & set(jvm.launch_environment(settings or {}, local_data))


@pytest.mark.parametrize(
    ("file", "line"),
    [("spark-defaults.conf", "spark.master  yarn"), ("spark-env.sh", "export MASTER=yarn")],
)
def test_a_jvm_that_may_drive_a_cluster_is_not_tuned(site, file, line):
    assert tuning() == TUNING
    assert tuning({"spark.master": "yarn"}) == set()
    (site / file).write_text(f"# {line}\n")
    assert "SPARK_LOCAL_IP" in tuning()
    (site / file).write_text(f"{line}\n")
    assert tuning() == set()
    assert "SPARK_LOCAL_IP" in tuning({"spark.master": "local[2]"})


def test_the_optimising_compiler_stays_on_where_bytes_may_be_encrypted(site):
    without_flags = TUNING - {"SPARK_SUBMIT_OPTS"}
    assert tuning(local_data=False) == without_flags
    assert tuning({"spark.io.encryption.enabled": "true"}) == without_flags


def test_the_suggested_cluster_settings_hold_no_jvm_flag():
    assert "JavaOptions" not in (ROOT / "conf" / "spark-cluster.conf").read_text()


@pytest.mark.usefixtures("spark")
def test_loopback_and_unix_sockets_are_for_local_mode_on_posix(monkeypatch):
    def defaults(master):
        return session._defaults(pyspark.SparkConf(False).setMaster(master), [])

    sockets, address = "spark.python.unix.domain.socket.enabled", "spark.driver.bindAddress"
    assert {sockets, address} <= set(defaults("local[2]"))
    assert not {sockets, address} & set(defaults("yarn"))
    monkeypatch.setattr(session, "os", type("Windows", (), {"name": "nt"}))
    assert sockets not in defaults("local[2]")


@pytest.mark.usefixtures("spark")
@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("spark.sql.ansi.enabled", "takes spark.KEY=VALUE"),
        ("fs.s3a.secret.key=hidden", r"not 'fs.s3a.secret.key'\. .* spark\.hadoop\."),
        ("spark.driver.memory=77m", "would have no effect"),
        ("spark.remote=sc://127.0.0.1", "needs a classic Spark session"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(setting, message):
    with pytest.raises(FeatBoostError, match=message), session.spark_context(None, [setting]):
        pass


@pytest.mark.parametrize(
    ("client", "spark", "java", "message"),
    [
        ("3.5.1+amzn.0", "3.5.1-amzn-0", 17, None),
        ("3.5.0", "3.5.3", 8, None),
        ("4.0.1", "4.0.1", 21, None),
        ("4.3.0", "4.3.0", 25, None),
        ("3.4.4", "3.4.4", 17, "needs Spark 3.5 or later"),
        ("3.5.0", "3.5.0", 21, "needs Java 8, 11 or 17, and this is Java 21"),
        ("4.1.0", "4.1.0", 25, "needs Java 17 or 21"),
        ("4.3.0", "4.3.0", 11, "Install Java 17"),
        ("4.3.0", "3.5.0", 17, "install pyspark==3.5.*"),
    ],
)
def test_versions_that_cannot_work_together_are_named(monkeypatch, client, spark, java, message):
    monkeypatch.setattr(pyspark, "__version__", client)
    found = versions.conflict(java, spark)
    assert message in found if message else found is None


def test_spark_3_runs_on_java_21_where_its_arrow_is_not_needed(monkeypatch):
    monkeypatch.setattr(pyspark, "__version__", "3.5.0")
    assert versions.conflict(21, uses_arrow=False) is None
    assert "needs Java" in versions.conflict(25, uses_arrow=False)


def test_spark_3_without_distutils_asks_for_setuptools(monkeypatch):
    monkeypatch.setattr(pyspark, "__version__", "3.5.0")
    monkeypatch.setattr(versions, "find_spec", lambda name: None)
    assert "needs setuptools" in versions.conflict(17)


def test_the_daemon_drops_the_archives_of_the_installed_pyspark_alone(monkeypatch):
    own = str(Path(pyspark.__file__).parent / "python" / "lib" / "pyspark.zip")
    others = ["/opt/spark/python/lib/pyspark.zip", "/work/user.zip", *sys.path]
    monkeypatch.setattr(sys, "path", [own, *others])
    installation.drop_repeated_archives()
    assert sys.path == others


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_scratch_folder_is_told_from_a_full_output(spark):
    with pytest.raises(FeatBoostError, match=r"scratch folder \(/.*is full"), task_errors():
        spark._jvm.java.io.FileOutputStream("/dev/full").write(0)
    with pytest.raises(OSError, match="No space left"), task_errors():
        Path("/dev/full").write_bytes(b"0")


def test_a_module_that_executors_lack_is_named(spark):
    with (
        pytest.raises(FeatBoostError, match="executors' Python has no module absent"),
        task_errors(),
    ):
        spark.sparkContext.parallelize(["absent"], 1).map(lambda name: __import__(name)).collect()


@pytest.mark.parametrize("zipped", [True, False])
def test_kernels_are_cached_without_a_home_or_a_writable_package(tmp_path, zipped):
    package = tmp_path / "package.zip"
    with zipfile.ZipFile(package, "w") as archive:
        for name in ("__init__", "errors", "version", "core/__init__"):
            archive.writestr(f"featboost_spark/{name}.py", "")
        for name in ("featboost_spark/core/compiled.py", "featboost_spark/core/environment.py"):
            archive.write(ROOT / name, name)
        if not zipped:
            archive.extractall(package := tmp_path / "package")
            (package / "featboost_spark/core/__pycache__").touch()  # Not even root can write in it.
    environment = {"HOME": os.devnull, "TMPDIR": str(tmp_path), "PYTHONPATH": str(package)}
    code = "from featboost_spark.core.compiled import warm_up; warm_up()"
    subprocess.run([sys.executable, "-c", code], env=environment, cwd=tmp_path, check=True)
    assert list(tmp_path.glob("featboost-kernels-*/**/*.nbc"))
