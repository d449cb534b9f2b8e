"""Turning Spark's failures into errors that name their cause."""

import os
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pickle import PicklingError

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from featboost_spark.engine import private
from featboost_spark.errors import FeatBoostError

_TASK_ERROR = re.compile(r"^\s*featboost_spark\.errors\.FeatBoostError: (.*)$", re.MULTILINE)
_NO_MODULE = re.compile(r"ModuleNotFoundError: No module named '(\w+)")
_FULL = "No space left on device|Disk quota exceeded"


@contextmanager
def task_errors() -> Iterator[None]:
    """Raise a task's FeatBoostError as itself, and a failure of the set-up as one that says so."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        text = str(error)
        if found := _TASK_ERROR.search(text):
            raise FeatBoostError(found[1]) from None
        if found := _NO_MODULE.search(text):
            raise FeatBoostError(
                f"The executors' Python has no module {found[1]}. Install FeatBoost and its "
                "dependencies there, or send them with --archives."
            ) from error
        # The JVM writes results through Hadoop's file systems, and all else to its scratch folder.
        if re.search(rf"java\.\S+Exception: .*({_FULL})", text) and "hadoop.fs." not in text:
            raise _scratch_is_full() from error
        raise
    except (OSError, PicklingError) as error:
        # On the driver, PySpark passes broadcasts and lists to the JVM in scratch files.
        modules = (
            frame.f_globals.get("__name__", "")
            for frame, _ in traceback.walk_tb(error.__traceback__)
        )
        if re.search(_FULL, str(error)) and any(map(_writes_scratch, modules)):
            raise _scratch_is_full() from error
        raise


def _writes_scratch(module: str) -> bool:
    return module.startswith("pyspark.") and module.endswith((".broadcast", ".context"))


def _scratch_is_full() -> FeatBoostError:
    context = private.active_context()
    where = ""
    if context and str(context.master).startswith("local"):
        default = private.jvm(context).java.lang.System.getProperty("java.io.tmpdir")
        folder = os.getenv("SPARK_LOCAL_DIRS") or context.getConf().get("spark.local.dir", default)
        where = f" ({folder})"
    return FeatBoostError(
        f"Spark's scratch folder{where} is full. It needs several times the text's size: "
        "free some space, or set SPARK_LOCAL_DIRS to a larger disk."
    )
