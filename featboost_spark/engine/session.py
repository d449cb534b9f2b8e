"""Starting Spark as a guest: what the user or the site has set wins over the settings here."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import cast

from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext

from featboost_spark.engine import in_process, jvm, private, standby
from featboost_spark.engine.class_archive import ClassArchive
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.failures import task_errors
from featboost_spark.engine.interrupts import cancel_on_interrupt, ending_on_interrupt
from featboost_spark.engine.versions import require_supported
from featboost_spark.errors import FeatBoostError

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
    # Larger results would be fetched from the block manager, over a socket to the same JVM.
    "spark.task.maxDirectResultSize": "64m",
    "spark.sql.shuffle.partitions": str(os.cpu_count()),
    "spark.executorEnv.PYTHONPATH": str(Path(__file__).parents[2]),
}
# From Spark 4.1 on, these carry bytes to Python faster than TCP. A socket's path must be short.
_UNIX_SOCKETS = {
    "spark.python.unix.domain.socket.enabled": "true",
    "spark.python.unix.domain.socket.dir": "/tmp",
}
# What spark-submit acts on before any Python runs.
_READ_AT_LAUNCH = re.compile(
    r"spark\.(driver\.(memory.*|cores|extra.*|defaultJavaOptions)|jars.*|submit\..*|kerberos\..*)"
)
_DAEMON_MODULE = "spark.python.daemon.module"
_NAMES_A_METASTORE = re.compile(r"hive\.metastore\.|javax\.jdo\.option\.")


@contextmanager
def spark_context(
    master: str | None = None, conf: Sequence[str] = (), paths: Sequence[str] = ()
) -> Iterator[SparkContext]:
    """The running context, or else one from `start_context` that is stopped afterwards."""
    if running := private.active_context():
        _require_in_force(_parse(master, conf), running.getConf())
        with task_errors():
            yield running
        return
    with ending_on_interrupt():
        archive = jvm.class_archive(_parse(master, conf), jvm.are_local(paths))
        context = start_context(master, conf, paths, archive)
        try:
            cancel_on_interrupt(context)  # PySpark has just put its own handler in place.
            with task_errors():
                yield context
        finally:
            private.stop_quickly(context)
        if archive:
            archive.write_if_due(private.gateway())


@contextmanager
def open_cluster(master: str | None = None) -> Iterator[Cluster]:
    """A `Cluster` on `spark_context`, whose caches and broadcasts are released afterwards.

    Within `in_process.without_spark`, it is on this process instead.
    """
    here = nullcontext(cast(SparkContext, in_process.InProcessContext()))
    opened = here if in_process.is_wanted() else spark_context(master)
    with opened as context, Cluster(context) as cluster:
        yield cluster


def start_context(
    master: str | None = None,
    given: Sequence[str] = (),
    paths: Sequence[str] = (),
    archive: ClassArchive | None = None,
) -> SparkContext:
    """A new context, with the `given` KEY=VALUE settings over the site's, and those over ours.

    `paths` are the inputs and outputs that it is for. Under spark-submit, `master` is ignored.
    """
    settings = _parse(master, given)
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if not submitted and jvm.is_one_process(settings.get("spark.master")):
        standby.start()
    if submitted or private.has_jvm():
        private.connect_to_jvm(None)
        early = {key: value for key, value in settings.items() if _READ_AT_LAUNCH.fullmatch(key)}
        _require_in_force(early, SparkConf())
    else:
        private.connect_to_jvm(jvm.launch(settings, jvm.are_local(paths), archive))
    require_supported(private.running_jvm(), uses_arrow=not jvm.are_local(paths))

    conf = SparkConf()
    if submitted:
        settings.pop("spark.master", None)
    else:
        conf.set("spark.ui.showConsoleProgress", "false")  # PySpark's launcher turns it on.
    conf.setAll(list(settings.items())).setIfMissing("spark.master", "local[*]")
    for key, value in _defaults(conf, paths).items():
        conf.setIfMissing(key, value)
    _choose_executors_python(conf, submitted)
    try:
        context = SparkContext(conf=conf)
    except Py4JJavaError as error:
        raise FeatBoostError(f"Spark did not start: {error.java_exception.getMessage()}") from error
    private.remember_classes(context)
    return context


@contextmanager
def preloaded_workers(context: SparkContext) -> Iterator[None]:
    """Within this, a user's local Spark forks its Python workers from our daemon.

    Otherwise each new worker imports the libraries for itself, which takes seconds.
    """
    conf = private.settings_in_force(context)
    # What `addPyFile` gave arrives only after the daemon has started, and may be this package.
    ordinary = not (conf.contains(_DAEMON_MODULE) or context.listFiles)
    if not (ordinary and jvm.is_one_process(context.master) and standby.start()):
        yield
        return
    conf.set(_DAEMON_MODULE, standby.DAEMON)
    context.environment[standby.ADDRESS] = standby.start()
    try:
        yield
    finally:
        conf.remove(_DAEMON_MODULE)
        context.environment.pop(standby.ADDRESS, None)


def _parse(master: str | None, given: Sequence[str]) -> dict[str, str]:
    settings = {}
    for setting in given:
        key, equals, value = setting.partition("=")
        if not equals or not key.startswith("spark."):
            raise FeatBoostError(
                f"--conf takes spark.KEY=VALUE, not {key!r}. "
                "A setting of Hadoop or Hive starts with spark.hadoop."
            )
        settings[key] = value
    settings |= {"spark.master": master} if master else {}
    remote = "spark.remote" in settings or settings.get("spark.master", "").startswith("sc://")
    if remote or private.in_connect_mode():
        from featboost_spark.engine.connect import refuse

        refuse("This command")
    return settings


def _require_in_force(settings: Mapping[str, str], conf: SparkConf) -> None:
    for key, value in settings.items():
        if key != "spark.master" and conf.get(key, None) != value:
            raise FeatBoostError(
                f"Spark has already started, so --conf {key} would have no effect. "
                "Give it to spark-submit, before the script's name."
            )


def _defaults(conf: SparkConf, paths: Sequence[str]) -> dict[str, str]:
    defaults = dict(_EVERYWHERE)
    if _is_local(conf):
        defaults |= _ON_THIS_MACHINE
        if os.name == "posix" and os.access("/tmp", os.W_OK):  # PySpark refuses them on Windows.
            defaults |= _UNIX_SOCKETS
    if not conf.get("spark.submit.pyFiles"):  # Those arrive only after the daemon has started.
        defaults[_DAEMON_MODULE] = standby.DAEMON
        if jvm.is_one_process(conf.get("spark.master")):
            defaults[f"spark.executorEnv.{standby.ADDRESS}"] = standby.start()
    if not _has_log_configuration(conf):
        defaults["spark.log.level"] = "ERROR"
    if any(path.startswith("table:") for path in paths) and _has_metastore(conf):
        defaults["spark.sql.catalogImplementation"] = "hive"
    return defaults


def _is_local(conf: SparkConf) -> bool:
    return conf.get("spark.master", "").startswith("local")


def _has_log_configuration(conf: SparkConf) -> bool:
    java_options = conf.get("spark.driver.extraJavaOptions") or ""
    return "log4j" in java_options or (jvm.conf_folder() / "log4j2.properties").exists()


def _has_metastore(conf: SparkConf) -> bool:
    """Whether Hive is there and set up. Otherwise it would make a new database in this folder."""
    on_class_path = private.running_jvm().Thread.currentThread().getContextClassLoader().getResource
    named = any(_NAMES_A_METASTORE.search(key) for key, _ in conf.getAll())
    set_up = named or on_class_path("hive-site.xml") is not None or Path("metastore_db").is_dir()
    return set_up and on_class_path("org/apache/hadoop/hive/conf/HiveConf.class") is not None


def _choose_executors_python(conf: SparkConf, submitted: bool) -> None:
    """PySpark reads PYSPARK_PYTHON alone. Only spark-submit fills that from the site's settings."""
    if python := conf.get("spark.pyspark.python"):
        os.environ["PYSPARK_PYTHON"] = python
    elif _is_local(conf):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    elif not submitted:
        from_spark_env = private.running_jvm().System.getenv("PYSPARK_PYTHON")
        os.environ.setdefault("PYSPARK_PYTHON", from_spark_env or sys.executable)
