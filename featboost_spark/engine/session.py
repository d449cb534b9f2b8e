"""Starting Spark, and turning its failures into the product's own errors."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import psutil
from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.java_gateway import launch_gateway

from featboost_spark.engine import private
from featboost_spark.engine.cluster import Cluster
from featboost_spark.errors import CONNECT_MESSAGE, FeatBoostError

LEAST_JAVA = 17
_INSTALL_JAVA = f"Install Java {LEAST_JAVA} or later (such as openjdk-17-jre-headless)."
_LOCAL_MASTER = re.compile(r"local(\[.*\])?")
_TASK_ERROR = re.compile(r"^featboost_spark\.errors\.FeatBoostError: (.*)$", re.MULTILINE)

_EVERYWHERE = {
    "spark.app.name": "FeatBoost",
    "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
    "spark.executorEnv.OMP_NUM_THREADS": "1",
    # Blocks are large and already compact, and waiting for one's home costs more than moving it.
    "spark.rdd.compress": "false",
    "spark.broadcast.compress": "false",
    "spark.locality.wait": "200ms",
    "spark.python.worker.memory": "256m",
    # Also the size of a cached block's chunks. G1 stores the default 1 MB ones at twice their size.
    "spark.storage.unrollMemoryThreshold": "120000",
}
_ON_THIS_MACHINE = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": str(os.cpu_count()),
    "spark.python.unix.domain.socket.enabled": "true",
    "spark.python.unix.domain.socket.dir": "/tmp",  # A socket's path must be short.
    "spark.executorEnv.PYTHONPATH": str(Path(__file__).parents[2]),
}


@contextmanager
def spark_context(master: str | None = None, conf: Sequence[str] = ()) -> Iterator[SparkContext]:
    """The running context, or else a new one that is stopped afterwards."""
    if "SPARK_REMOTE" in os.environ or (master or "").startswith("sc://"):
        raise FeatBoostError(CONNECT_MESSAGE)
    with task_errors():
        if running := private.active_context():
            yield running
            return
        context = start_context(master, conf)
        try:
            yield context
        finally:
            context.stop()


@contextmanager
def open_cluster(master: str | None = None) -> Iterator[Cluster]:
    """A `Cluster` on `spark_context`, whose caches and broadcasts are released afterwards."""
    with spark_context(master) as context, Cluster(context) as cluster:
        yield cluster


def start_context(master: str | None = None, given: Sequence[str] = ()) -> SparkContext:
    """Whatever spark-submit or spark-defaults.conf has set wins over the settings here."""
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    launched = not submitted and not private.has_jvm()
    private.connect_to_jvm(_launch_jvm(master) if launched else None)
    conf = SparkConf().setAll([setting.partition("=")[::2] for setting in given])
    if master and not submitted:
        conf.setMaster(master)
    if not submitted:
        conf.set("spark.ui.showConsoleProgress", "false")  # PySpark's launcher turns it on.
    conf.setIfMissing("spark.master", "local[*]")
    settings = dict(_EVERYWHERE)
    if conf.get("spark.master", "").startswith("local"):
        settings |= _ON_THIS_MACHINE
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if not conf.get("spark.submit.pyFiles"):  # Those arrive only after the daemon has started.
        settings["spark.python.daemon.module"] = "featboost_spark.engine.daemon"
    for key, value in settings.items():
        conf.setIfMissing(key, value)
    if not conf.contains("spark.log.level") and not _has_log_configuration(conf):
        conf.set("spark.log.level", "ERROR")
    try:
        return SparkContext(conf=conf)
    except Py4JJavaError as error:
        raise FeatBoostError(f"Spark did not start: {error.java_exception.getMessage()}") from error


@contextmanager
def task_errors() -> Iterator[None]:
    """Raise a task's FeatBoostError as itself, not within a Java stack trace."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        if found := _TASK_ERROR.search(str(error)):
            raise FeatBoostError(found[1]) from None
        raise


def _has_log_configuration(conf: SparkConf) -> bool:
    folder = os.environ.get("SPARK_CONF_DIR") or Path(os.environ.get("SPARK_HOME", ""), "conf")
    java_options = conf.get("spark.driver.extraJavaOptions") or ""
    return "log4j" in java_options or Path(folder, "log4j2.properties").exists()


def _launch_jvm(master: str | None) -> object:
    log = tempfile.TemporaryFile()  # noqa: SIM115  The JVM writes to it until the process ends.
    environment = dict(os.environ)
    if master is None or master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    if master is None or _LOCAL_MASTER.fullmatch(master):
        # The JVM only schedules tasks and holds bytes, so it should start fast and stay small.
        heap = min(max(psutil.virtual_memory().total // 8 >> 20, 1024), 16 << 10)
        os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{heap}m")
        quick = ["-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
        os.environ["SPARK_SUBMIT_OPTS"] = (
            shlex.join(quick) + " " + os.getenv("SPARK_SUBMIT_OPTS", "")
        )
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    try:
        shown = "FEATBOOST_DEBUG" in os.environ
        return launch_gateway(popen_kwargs={} if shown else {"stdout": log, "stderr": log})
    except (PySparkException, RuntimeError, OSError) as error:
        raise FeatBoostError(_why_no_jvm(log)) from error
    finally:
        for name in ("SPARK_DRIVER_MEMORY", "SPARK_SUBMIT_OPTS"):
            if name not in environment:
                os.environ.pop(name, None)


def _why_no_jvm(log: IO[bytes]) -> str:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=str(Path(home, "bin")) if home else None)
    if java is None:
        return f"Java was not found{f' in JAVA_HOME ({home})' if home else ''}. {_INSTALL_JAVA}"
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(?:1\.)?(\d+)', banner)
    if version is None or int(version[1]) < LEAST_JAVA:
        return f"{java} is {f'Java {version[1]}' if version else 'not working'}. {_INSTALL_JAVA}"
    log.seek(0)
    lines = [line for line in log.read().decode(errors="replace").splitlines() if line[:1].strip()]
    return f"Spark did not start: {lines[-1] if lines else 'its JVM ended at once'}"
