"""A standalone Spark cluster or a Connect server on loopback, from pyspark's own spark-class."""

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
_ON_LOOPBACK = ["--host", "127.0.0.1", "--webui-port", 0]


def submit_command(master, job, *arguments, options=()):
    """spark-submit as the manual has it, for two executors of one core."""
    return [
        str(SPARK_HOME / "bin" / "spark-submit"),
        *("--master", master, "--executor-memory", "2g", "--total-executor-cores", "2"),
        *("--conf", "spark.scheduler.minRegisteredResourcesRatio=1"),
        *("--executor-cores", "1", "--conf", "spark.ui.enabled=false"),
        *("--conf", "spark.driver.host=127.0.0.1", *map(str, options)),
        str(ROOT / "jobs" / f"{job}.py"),
        *map(str, arguments),
    ]


def environment_with(python=sys.executable):
    """The variables under which the driver and the executors run this Python."""
    return ENVIRONMENT | {"PYSPARK_PYTHON": str(python), "PYSPARK_DRIVER_PYTHON": str(python)}


def free_port():
    """A port on loopback that nothing listens on."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def connect_server(folder):
    """Yields the URL of a Spark Connect server, whose working folder is `folder`."""
    port, main = free_port(), "org.apache.spark.sql.connect.service.SparkConnectServer"
    settings = {
        "connect.grpc.binding.address": "127.0.0.1",
        "connect.grpc.binding.port": port,
        "ui.enabled": "false",
    }
    arguments = ["SparkSubmit", "--master", "local[2]", "--class", main]
    arguments += [f"--conf=spark.{key}={value}" for key, value in settings.items()]
    with _daemon(folder, [*arguments, "spark-internal"], "Spark Connect server started"):
        yield f"sc://127.0.0.1:{port}"


@contextmanager
def cluster(folder, workers=2, pinned=False):
    """Yields the master's URL and the workers' processes. `pinned` gives each its own core."""
    port = free_port()
    url = f"spark://127.0.0.1:{port}"
    with ExitStack() as stack:
        arguments = ["master.Master", "--port", port, *_ON_LOOPBACK]
        stack.enter_context(_daemon(folder / "master", arguments, "ALIVE"))
        processes = []
        for number in range(workers):
            home = folder / f"worker-{number}"
            arguments = ["worker.Worker", url, "--cores", 1, "--memory", "4g", "--work-dir", home]
            arguments += _ON_LOOPBACK
            prefix = ["taskset", "--cpu-list", str(number)] if pinned else []
            processes.append(stack.enter_context(_daemon(home, arguments, "registered", prefix)))
        yield url, processes


def kill_tree(process):
    """Kill a psutil process and its descendants, as the loss of their machine would."""
    family = [process, *process.children(recursive=True)] if process.is_running() else []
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
    command += options
    environment = environment_with() | {
        "SPARK_LOCAL_DIRS": str(home),
        "SPARK_DAEMON_MEMORY": "1g",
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
