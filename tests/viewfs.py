"""Hadoop file systems that are not `file:`, standing in for HDFS and object stores."""

import functools
import os
import subprocess
import tempfile
import uuid
from collections import namedtuple
from pathlib import Path

import pyspark

from featboost_spark.engine.hadoop import locate

Counts = namedtuple("Counts", "requests opens bytes")


def mount(spark, folder):
    """The local `folder`, reached through a viewfs:// mount of its own."""
    table = f"t{uuid.uuid4().hex}"
    configuration = spark.sparkContext._jsc.hadoopConfiguration()
    configuration.set(f"fs.viewfs.mounttable.{table}.link./data", f"file://{folder}")
    return locate(f"viewfs://{table}/data", spark.sparkContext)


def strict(spark, path):
    """The local `path`, reached through StrictFileSystem.java."""
    _strict_class(spark)
    return locate(f"strict://store{path}", spark.sparkContext)


def driver_counts(spark):
    """What the driver has asked of the strict file system since the last call."""
    method = next(m for m in _strict_class(spark)[0].getMethods() if m.getName() == "takeCounts")
    context = spark.sparkContext
    nothing = context._gateway.new_array(context._jvm.Object, 0)
    return Counts(*map(int, method.invoke(None, nothing).split()))


def root_on(system, request, folder):
    """`folder` as a location on the "local" or the strict "hadoop" file system."""
    if system == "local":
        return locate(folder)
    return strict(request.getfixturevalue("spark"), folder)


@functools.cache
def _strict_class(spark):
    """Hadoop keeps one file system for each address, and local tasks share it with the driver."""
    classes, context = tempfile.TemporaryDirectory(), spark.sparkContext
    jars = Path(os.environ.get("SPARK_HOME") or Path(pyspark.__file__).parent, "jars")
    wanted = ("hadoop-client-api*", "spark-core*", "scala-library*")
    path = os.pathsep.join(str(jar) for pattern in wanted for jar in jars.glob(pattern))
    source = Path(__file__).with_name("StrictFileSystem.java")
    subprocess.run(["javac", "-proc:none", "-cp", path, "-d", classes.name, source], check=True)
    java = context._jvm
    urls = context._gateway.new_array(java.java.net.URL, 1)
    urls[0] = java.java.io.File(classes.name).toURI().toURL()
    loader = java.java.net.URLClassLoader(urls)
    settings = java.org.apache.hadoop.conf.Configuration()
    settings.setClassLoader(loader)
    settings.set("fs.strict.impl", "StrictFileSystem")
    java.org.apache.hadoop.fs.Path("strict://store/").getFileSystem(settings)
    return loader.loadClass("StrictFileSystem"), classes
