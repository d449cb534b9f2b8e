"""Choosing the PySpark that belongs to the Spark in use. This module imports neither."""

import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path


def use_site_pyspark() -> None:
    """Put SPARK_HOME's own PySpark first on the path, as spark-submit does.

    PySpark speaks a private protocol with the JVM, so pip's copy works with its own Spark alone.
    """
    home = os.environ.get("SPARK_HOME")
    if not home or "pyspark" in sys.modules or _folder_of("pyspark") == Path(home).resolve():
        return
    archives = map(str, sorted(Path(home, "python", "lib").glob("*.zip")))
    sys.path[:0] = [archive for archive in archives if archive not in sys.path]


def drop_repeated_archives() -> None:
    """Take Spark's zips and jar off the path, if they are part of the PySpark that pip installed.

    They are compiled at every start and their directories are read again at every task, which
    costs more than a small task itself. Another Spark's archives stay, and so does its PySpark.
    """
    if (installed := _folder_of("pyspark")) and _folder_of("py4j"):
        sys.path[:] = [
            entry for entry in sys.path if installed not in Path(entry).resolve().parents
        ]
        sys.path_importer_cache.clear()


def _folder_of(package: str) -> Path | None:
    folders = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    spec = PathFinder.find_spec(package, folders)
    return Path(spec.origin).parent.resolve() if spec and spec.origin else None
