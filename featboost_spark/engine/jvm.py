"""Starting and ending the driver's JVM, where spark-submit has not started one."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import psutil
from pyspark import SparkConf
from pyspark.errors import PySparkException
from pyspark.java_gateway import launch_gateway

from featboost_spark.core.environment import variables
from featboost_spark.engine import private
from featboost_spark.engine.class_archive import ClassArchive
from featboost_spark.engine.versions import INSTALL_JAVA, conflict
from featboost_spark.errors import FeatBoostError

_ONE_PROCESS = re.compile(r"local(\[.*\])?")
_NAMES_A_MASTER = re.compile(r"^[^#\n]*\b(master|MASTER|properties-file)\b", re.MULTILINE)
_ELSEWHERE = re.compile(r"table:|(?!file:)[a-z][a-z0-9+.-]+:/", re.IGNORECASE)
_SITE_VARIABLES = (
    "PYSPARK_GATEWAY_PORT",  # Set by spark-submit.
    "PYSPARK_SUBMIT_ARGS",
    "MASTER",
    "SPARK_REMOTE",
    "HADOOP_CONF_DIR",
    "YARN_CONF_DIR",
    "SPARK_DIST_CLASSPATH",
)
_JAVA_VARIABLES = (
    "SPARK_DRIVER_MEMORY",
    "SPARK_SUBMIT_OPTS",
    "JAVA_TOOL_OPTIONS",
    "JDK_JAVA_OPTIONS",
    "_JAVA_OPTIONS",
)
_SITE_FILES = ("spark-defaults.conf", "spark-env.sh", "core-site.xml", "hive-site.xml")
_SECONDS_TO_END = 5


def launch(
    settings: Mapping[str, str], local_data: bool, archive: ClassArchive | None = None
) -> Any:
    """Start a JVM with these Spark settings over the site's, and return py4j's gateway to it.

    `local_data` says that the work reads and writes the local disk alone.
    """
    environment = launch_environment(settings, local_data)
    if not (archive and (option := archive.java_option)):
        return _launch(settings, environment)
    with suppress(FeatBoostError):
        options = f"{option} {environment['SPARK_SUBMIT_OPTS']}"
        return _launch(settings, environment | {"SPARK_SUBMIT_OPTS": options})
    gateway = _launch(settings, environment)
    archive.give_up()  # It is damaged, or this Java lacks the archive of its own classes.
    return gateway


def _launch(settings: Mapping[str, str], environment: Mapping[str, str]) -> Any:
    log = tempfile.TemporaryFile()  # noqa: SIM115  The JVM writes to it until the process ends.
    output = {} if "FEATBOOST_DEBUG" in os.environ else {"stdout": log, "stderr": log}
    # This process is the driver, even at a site whose default is cluster mode.
    conf = SparkConf(loadDefaults=False).set("spark.submit.deployMode", "client")
    try:
        with variables(environment):
            return launch_gateway(conf.setAll(list(settings.items())), popen_kwargs=output)
    except (PySparkException, RuntimeError, OSError) as error:
        raise FeatBoostError(_why_no_jvm(log)) from error


def class_archive(settings: Mapping[str, str], local_data: bool) -> ClassArchive | None:
    """The archive for a local JVM that nobody has set up. It fits one class path and heap only."""
    java, jars = _java(), private.spark_home() / "jars"
    # The folder of settings is on the class path, and Java can archive none that holds files.
    changed = is_set_up() or any(map(os.getenv, _JAVA_VARIABLES)) or any(conf_folder().glob("*"))
    plain = local_data and not changed and settings.keys() <= {"spark.master"}
    if plain and is_one_process(settings.get("spark.master")) and java and jars.is_dir():
        return ClassArchive(java, jars)
    return None


def launch_environment(settings: Mapping[str, str], local_data: bool) -> dict[str, str]:
    """The variables to add for the JVM. One that may drive a cluster gets no tuning at all."""
    added = {"SPARK_HOME": str(private.spark_home())}
    master = _master(settings.get("spark.master"))
    if master.startswith("local"):
        added["SPARK_LOCAL_IP"] = "127.0.0.1"
    if _ONE_PROCESS.fullmatch(master):
        heap = min(max(psutil.virtual_memory().total // 8 >> 20, 1024), 16 << 10)
        added["SPARK_DRIVER_MEMORY"] = f"{heap}m"  # spark.driver.memory wins over this.
    added = {name: os.environ.get(name, value) for name, value in added.items()}
    # A JVM that only schedules tasks ends sooner without its optimising compiler. But that makes
    # AES a hundred times slower, so it is only for a JVM that will speak to no other machine.
    alone = (
        local_data and not os.getenv("HADOOP_CONF_DIR") and not _site_text("spark-defaults.conf")
    )
    if _ONE_PROCESS.fullmatch(master) and alone and not any(map(_may_use_aes, settings)):
        options = os.getenv("SPARK_SUBMIT_OPTS", "")
        added["SPARK_SUBMIT_OPTS"] = f"-XX:TieredStopAtLevel=1 -XX:-UsePerfData {options}"
    return added


def is_one_process(master: str | None) -> bool:
    """Whether this master, or else the site's default, runs its tasks in the driver's JVM."""
    return bool(_ONE_PROCESS.fullmatch(_master(master)))


def are_local(paths: Iterable[str]) -> bool:
    """Whether no path names a table or another file system."""
    return not any(map(_ELSEWHERE.match, paths))


def is_set_up() -> bool:
    """Whether a JVM runs, or the site has settings that may name a master or a file system."""
    return (
        private.has_jvm()
        or any(map(os.getenv, _SITE_VARIABLES))
        or any(map(_site_text, _SITE_FILES))
    )


def conf_folder() -> Path:
    """Where the site keeps spark-defaults.conf and Spark's other settings."""
    return Path(os.environ.get("SPARK_CONF_DIR") or private.spark_home() / "conf")


def end(processes: Iterable[psutil.Process]) -> None:
    """End these processes and their descendants, and wait until they have gone."""
    family = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            family += [process, *process.children(recursive=True)]
    # Asked politely, the JVM deletes its scratch files.
    for ask in (psutil.Process.terminate, psutil.Process.kill):
        for member in family:
            with suppress(psutil.NoSuchProcess):
                ask(member)
        _, family = psutil.wait_procs(family, timeout=_SECONDS_TO_END)
    private.forget_jvm()


def _master(named: str | None) -> str:
    """The master, or "" for one that only the JVM can read from the site's settings."""
    return named or ("" if _site_names_a_master() else "local")


def _may_use_aes(key: str) -> bool:
    return key.startswith(("spark.hadoop.", "spark.io.encryption.", "spark.network.crypto."))


def _site_names_a_master() -> bool:
    texts = [*map(_site_text, ["spark-defaults.conf", "spark-env.sh"])]
    texts.append(os.getenv("PYSPARK_SUBMIT_ARGS", ""))
    return "MASTER" in os.environ or any(map(_NAMES_A_MASTER.search, texts))


def _site_text(name: str) -> str:
    file = conf_folder() / name
    return file.read_text("utf-8", "replace") if file.is_file() else ""


def _java() -> str | None:
    home = os.environ.get("JAVA_HOME")
    return shutil.which("java", path=str(Path(home, "bin")) if home else None)


def _why_no_jvm(log: IO[bytes]) -> str:
    if not (private.spark_home() / "bin" / "spark-submit").exists():
        return f"SPARK_HOME ({private.spark_home()}) holds no Spark. Correct it, or unset it."
    if (java := _java()) is None:
        home = os.environ.get("JAVA_HOME")
        return f"Java was not found{f' in JAVA_HOME ({home})' if home else ''}. {INSTALL_JAVA}"
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(?:1\.)?(\d+)', banner)
    if version is None:
        return f"{java} is not working. {INSTALL_JAVA}"
    if problem := conflict(int(version[1])):
        return problem
    log.seek(0)
    lines = [line for line in log.read().decode(errors="replace").splitlines() if line[:1].strip()]
    causes = [line for line in lines if re.search("Error|Exception|Invalid|Unrecognized", line)]
    return f"Spark did not start: {(causes[:1] or lines[-1:] or ['its JVM ended at once'])[0]}"
