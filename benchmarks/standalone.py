"""A standalone Spark cluster on loopback, started from pyspark's own spark-class."""

import os
import socket
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pyspark

ROOT = Path(__file__).parents[1]
SPARK_HOME = Path(pyspark.__file__).parent
ENVIRONMENT = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_HOME": str(SPARK_HOME)}


def submit_command(master, job, *arguments, options=()):
    """spark-submit with the shipped cluster settings, for executors of one core."""
    return [
        str(SPARK_HOME / "bin" / "spark-submit"),
        *("--master", master, "--properties-file", str(ROOT / "conf" / "spark-cluster.conf")),
        *("--executor-cores", "1", "--conf", "spark.ui.enabled=false"),
        *("--conf", "spark.driver.host=127.0.0.1", *map(str, options)),
        str(ROOT / "jobs" / f"{job}.py"),
        *map(str, arguments),
    ]


def environment_with(python=sys.executable):
    return ENVIRONMENT | {"PYSPARK_PYTHON": str(python), "PYSPARK_DRIVER_PYTHON": str(python)}


@contextmanager
def cluster(folder, workers=2, pinned=False):
    """Yields the master's URL and the workers' processes. `pinned` gives each its own core."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"spark://127.0.0.1:{port}"
    with ExitStack() as stack:
        arguments = ["master.Master", "--port", port]
        stack.enter_context(_daemon(folder / "master", arguments, "ALIVE"))
        processes = []
        for number in range(workers):
            home = folder / f"worker-{number}"
            arguments = ["worker.Worker", url, "--cores", 1, "--memory", "4g", "--work-dir", home]
            prefix = ["taskset", "--cpu-list", str(number)] if pinned else []
            processes.append(stack.enter_context(_daemon(home, arguments, "registered", prefix)))
        yield url, processes


def kill_tree(process):
    family = [process, *process.children(recursive=True)]
    for member in family:
        try:
            member.kill()
        except psutil.NoSuchProcess:
            continue
    psutil.wait_procs(family, timeout=10)


@contextmanager
def _daemon(home, arguments, ready, prefix=()):
    home.mkdir(parents=True)
    log, (role, *options) = home / "log", arguments
    command = [*prefix, SPARK_HOME / "bin" / "spark-class", f"org.apache.spark.deploy.{role}"]
    command += ["--host", "127.0.0.1", "--webui-port", 0, *options]
    environment = ENVIRONMENT | {
        "SPARK_LOCAL_DIRS": str(home),
        "SPARK_DAEMON_MEMORY": "256m",
        "SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false",
        "SPARK_SCALA_VERSION": "2.13" if pyspark.__version__ >= "4" else "2.12",
    }
    with log.open("w") as output:
        process = psutil.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=environment, cwd=home
        )
    try:
        deadline = time.monotonic() + 120
        while ready not in log.read_text():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{role} did not start:\n{log.read_text()}")
            time.sleep(0.2)
        yield process
    finally:
        kill_tree(process)
