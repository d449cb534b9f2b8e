"""Spark's Python daemon, with the libraries loaded once, before it forks its workers."""

import gc
import importlib
import sys

from featboost_spark.engine import standby
from featboost_spark.engine.installation import drop_repeated_archives

# What most tasks need. Workers are forked after this, so they share it.
_PRELOADED = (
    "pyspark.daemon",
    "pyspark.worker",
    "pyarrow.acero",
    "featboost_spark.stages.budget.trials",
    "featboost_spark.stages.terms.estimator",
    "featboost_spark.stages.tokens.estimator",
    "featboost_spark.workflows.documents",
)


def _load_libraries() -> None:
    gc.disable()  # Imports make little garbage, and looking for it takes a fifth of their time.
    for module in _PRELOADED:
        importlib.import_module(module)
    importlib.import_module("featboost_spark.core.compiled").warm_up()
    gc.freeze()
    gc.enable()


if __name__ == "__main__":
    drop_repeated_archives()
    if sys.argv[1:2] == [standby.OPTION]:
        standby.wait_for_spark(_load_libraries)
    elif standby.hand_over():
        sys.exit()
    else:
        _load_libraries()
    sys.modules["pyspark.daemon"].manager()
