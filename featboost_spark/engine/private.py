"""Every use of PySpark's and py4j's private names, each with its reason."""

from typing import Any

import pyarrow as pa
from pyspark import RDD, SparkContext
from pyspark.ml.param import Param, Params
from pyspark.sql.types import DataType


def active_context() -> SparkContext | None:
    """The running context. The public `getOrCreate` would start one."""
    return SparkContext._active_spark_context


def has_jvm() -> bool:
    """Whether PySpark has started or joined a JVM. Nothing public tells before a context exists."""
    return SparkContext._gateway is not None


def connect_to_jvm(gateway: Any) -> None:
    """Use this gateway, or PySpark's own. `SparkConf` shows the site's settings only after it."""
    SparkContext._ensure_initialized(gateway=gateway)


def jvm(context: SparkContext) -> Any:
    """Java's classes. Only Hadoop's FileSystem holds a site's connectors and credentials."""
    return context._jvm


def hadoop_configuration(context: SparkContext) -> Any:
    """The Hadoop settings that Spark's own readers use. PySpark has no accessor for them."""
    return context._jsc.hadoopConfiguration()


def fill_cache(rdd: RDD) -> None:
    """Compute a persisted RDD. The public `count` would send it all to Python a second time."""
    rdd._jrdd.count()


def class_param(name: str, doc: str) -> Param:
    """A Param to declare on a class. pyspark.ml declares its own with this placeholder parent."""
    return Param(Params._dummy(), name, doc)


def copy_params(source: Params, target: Any) -> Any:
    """`target` with the Params and uid of `source`, as an estimator gives them to its model."""
    return source._copyValues(target)._resetUid(source.uid)


def spark_type(kind: pa.DataType) -> DataType:
    """Spark's type for an Arrow type. The conversions are not in PySpark's documented API."""
    from pyspark.sql.pandas.types import from_arrow_type

    return from_arrow_type(kind, prefer_timestamp_ntz=True)


def arrow_type(kind: DataType) -> pa.DataType:
    """The reverse of `spark_type`."""
    from pyspark.sql.pandas.types import to_arrow_type

    return to_arrow_type(kind)
