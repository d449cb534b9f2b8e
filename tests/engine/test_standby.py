"""The process that loads the workers' libraries while a local Spark starts."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from featboost_spark.engine import private, standby
from featboost_spark.engine.session import preloaded_workers

PROGRAM = """
import json, os, sys, psutil
from featboost_spark.engine import standby
from featboost_spark.engine.session import spark_context

with spark_context("local[1]", sys.argv[1:]) as context:
    ancestors = lambda _: [parent.pid for parent in psutil.Process().parents()]
    [parents] = context.parallelize([0], 1).map(ancestors).collect()
[own] = [child.pid for child in psutil.Process().children() if standby.OPTION in child.cmdline()]
print(json.dumps([standby.start(), own, parents]))
"""


@pytest.mark.parametrize("differs", [False, True])
def test_workers_are_its_forks_unless_their_imports_would_differ_and_it_leaves_nothing(differs):
    conf = ["spark.executorEnv.NUMBA_BOUNDSCHECK=0"] * differs
    clean = {name: value for name, value in os.environ.items() if "GATEWAY" not in name}
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM, *conf], env=clean)
    address, pid, parents = json.loads(printed.splitlines()[-1])
    assert (pid in parents) != differs
    assert not psutil.pid_exists(pid)
    assert not Path(address).parent.exists()


def test_a_users_session_gets_its_own_settings_back(spark):
    context, key = spark.sparkContext, "spark.python.daemon.module"
    conf = private.settings_in_force(context)
    before, environment = conf.get(key, ""), dict(context.environment)
    conf.remove(key)
    try:
        with preloaded_workers(context):
            assert conf.get(key) == standby.DAEMON
        assert not conf.contains(key)
    finally:
        context.environment.update(environment)
        if before:
            conf.set(key, before)
