"""The archive of Spark's classes speeds a JVM up, and can never stop one."""

import os
import subprocess
import sys

import pytest

from featboost_spark.engine import jvm, private
from featboost_spark.engine.class_archive import ClassArchive

COMMAND = """
import sys, psutil
from featboost_spark.engine.session import spark_context
with spark_context("local[1]") as context:
    assert context.parallelize([1, 2]).sum() == 3
    [java] = [child for child in psutil.Process().children() if child.name() == "java"]
    print(any("spark-classes" in mapped.path for mapped in java.memory_maps()))
    if sys.argv[1:]:
        raise ValueError
"""


@pytest.fixture
def laptop(tmp_path, monkeypatch):
    for name in (*jvm._JAVA_VARIABLES, *jvm._SITE_VARIABLES):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(private, "has_jvm", lambda: False)
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path / "conf"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "the cache"))
    return tmp_path


def test_only_a_local_jvm_that_nobody_has_set_up_gets_an_archive(laptop, monkeypatch):
    assert jvm.class_archive({}, True).path.parent == laptop / "the cache"
    assert jvm.class_archive({"spark.master": "local[2]"}, True)
    assert not jvm.class_archive({}, False)
    assert not jvm.class_archive({"spark.master": "yarn"}, True)
    assert not jvm.class_archive({"spark.driver.memory": "64g"}, True)
    with monkeypatch.context() as changed:
        changed.setenv("JAVA_TOOL_OPTIONS", "-XX:+UseZGC")
        assert not jvm.class_archive({}, True)
    (laptop / "conf").mkdir()
    (laptop / "conf" / "workers.template").touch()
    assert not jvm.class_archive({}, True)


def test_a_java_that_cannot_write_one_is_asked_once_and_a_new_spark_again(laptop):
    (jars := laptop / "jars").mkdir()
    first = ClassArchive(sys.executable, jars)
    assert first.java_option
    first.write_if_due(gateway=None)
    assert not ClassArchive(sys.executable, jars).java_option
    os.utime(jars, (1, 1))
    second = ClassArchive(sys.executable, jars)
    assert second.java_option
    second.path.with_suffix(".123").touch()  # As after Ctrl-C.
    second.write_if_due(gateway=None)
    assert list(second.path.parent.iterdir()) == [second.path]


def test_a_failure_leaves_the_archive_of_a_quicker_command(laptop):
    archive = ClassArchive(sys.executable, laptop)
    archive.path.write_bytes(b"whole")
    archive.write_if_due(gateway=None)
    assert archive.path.read_bytes() == b"whole"


def test_a_cache_that_cannot_be_written_means_no_archive(laptop):
    (laptop / "the cache").touch()
    assert not jvm.class_archive({}, True).java_option


@pytest.mark.cluster
def test_the_first_success_writes_the_archive_and_a_damaged_one_is_dropped(laptop):
    def command(*arguments):
        # The JVM that meets the damaged archive leaves its crash log in the working folder.
        line = [sys.executable, "-c", COMMAND, *arguments]
        done = subprocess.run(line, capture_output=True, cwd=laptop)
        return done.returncode, done.stdout.split()

    archive = jvm.class_archive({}, True).path
    assert command("fail") == (1, [b"False"])
    assert not archive.exists()
    assert command() == (0, [b"False"])
    assert command() == (0, [b"True"])
    whole = archive.read_bytes()
    archive.unlink()
    archive.write_bytes(whole[: len(whole) // 3])
    assert command() == (0, [b"False"])
    assert command() == (0, [b"False"])
