"""Spark's Python daemon, without the work that it repeats for every task."""

import gc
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
    import featboost_spark.stages.terms
    import featboost_spark.stages.tokens  # noqa: F401
    from featboost_spark.kernels.compiled import warm_up

    warm_up()
    gc.freeze()
    daemon.manager()
