"""Spark's Python daemon, without the work that it repeats for every task."""

import gc
import importlib
import sys
from importlib.machinery import PathFinder

if __name__ == "__main__":
    # Spark puts its zips and a jar first on the path. They are compiled at every start and their
    # directories are read again at every task, which costs more than a small task itself.
    unzipped = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    if all(PathFinder.find_spec(name, unzipped) for name in ("pyspark", "py4j", "featboost_spark")):
        sys.path[:] = unzipped
        sys.path_importer_cache.clear()

    from pyspark import daemon

    # Workers are forked from here, so they share these imports, and need not collect them.
    for module in ("stages.terms.estimator", "stages.tokens.estimator"):
        importlib.import_module(f"featboost_spark.{module}")
    from featboost_spark.core.compiled import warm_up

    warm_up()
    gc.freeze()
    daemon.manager()
