"""Which versions of Spark, Java and Python work together. docs/clusters.md has the same table."""

import re
import sys
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import pyspark

from featboost_spark.errors import FeatBoostError

Version = tuple[int, ...]

INSTALL_JAVA = "Install Java 17 (such as openjdk-17-jre-headless), and point JAVA_HOME at it."

# From each version of Spark on: the versions of Java that can work, and those that it supports.
# Spark 3.5's Arrow fails from Java 21 on (SPARK-44247), and 4.0's from 24 on (SPARK-55670).
_JAVAS = {
    (3, 5): (range(8, 21), "8, 11 or 17"),
    (4, 0): (range(17, 24), "17 or 21"),
    (4, 2): (range(17, sys.maxsize), "17, 21 or 25"),
}
_WITHOUT_ARROW = range(17, 24)


def require_supported(jvm: Any, uses_arrow: bool = True) -> None:
    """Raise an error of one line if this JVM, its Spark and this Python cannot work together."""
    if problem := conflict(*_versions(jvm), uses_arrow):
        raise FeatBoostError(problem)


@lru_cache(1)
def _versions(jvm: Any) -> tuple[int, str]:
    java = jvm.java.lang.System.getProperty("java.specification.version")
    spark = getattr(getattr(jvm.org.apache.spark, "package$"), "MODULE$").SPARK_VERSION()
    return int(java.removeprefix("1.")), spark


def conflict(java: int, spark: str | None = None, uses_arrow: bool = True) -> str | None:
    """Why this Java and Spark (by default PySpark's own) cannot run FeatBoost here, or None.

    A command on local files never uses the JVM's Arrow, which is what fails first on a newer Java.
    """
    client = pyspark.__version__
    spark = spark or client
    version = _major_and_minor(spark)
    if version < min(_JAVAS):
        return f"This is Spark {spark}, and FeatBoost needs Spark 3.5 or later."
    if version != _major_and_minor(client):
        return (
            f"PySpark {client} cannot drive Spark {spark}. Start the program with spark-submit, "
            f"or install pyspark=={version[0]}.{version[1]}.*"
        )
    working, supported = _JAVAS[max(first for first in _JAVAS if first <= version)]
    if java not in working and (uses_arrow or java not in _WITHOUT_ARROW):
        return f"Spark {spark} needs Java {supported}, and this is Java {java}. {INSTALL_JAVA}"
    if version < (4, 1) and sys.version_info >= (3, 14):  # SPARK-54269
        return f"Spark {spark} cannot run Python 3.14 or later. Use an older Python, or Spark 4.1."
    if version < (4, 0) and find_spec("distutils") is None:  # SPARK-45390
        return f"Spark {spark} needs setuptools from Python 3.12 on. Install it, on executors too."
    return None


def _major_and_minor(version: str) -> Version:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))
