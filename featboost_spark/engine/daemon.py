"""Spark's Python daemon, without the work that it repeats for every task."""

import gc
import importlib

from featboost_spark.engine.installation import drop_repeated_archives

if __name__ == "__main__":
    drop_repeated_archives()

    from pyspark import daemon

    # Workers are forked from here, so they share these imports, and need not collect them.
    for module in ("stages.terms.estimator", "stages.tokens.estimator"):
        importlib.import_module(f"featboost_spark.{module}")
    from featboost_spark.core.compiled import warm_up

    warm_up()
    gc.freeze()
    daemon.manager()
