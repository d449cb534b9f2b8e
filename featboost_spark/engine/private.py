"""Every use of PySpark's and py4j's private names, each with its reason."""

from __future__ import annotations

import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from py4j.protocol import Py4JError
from pyspark import RDD, Broadcast, SparkContext
from pyspark.serializers import NoOpSerializer

if TYPE_CHECKING:  # The JVM can start before these have loaded.
    import pyarrow as pa
    from pyspark.ml.param import Param, Params
    from pyspark.sql import DataFrame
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


def forget_jvm() -> None:
    """After the JVM has ended, let a later context start another."""
    SparkContext._gateway = SparkContext._jvm = SparkContext._active_spark_context = None


def stop_quickly(context: SparkContext) -> None:
    """`context.stop()`, without its wait of up to a second for the accumulators' server to poll."""
    server, context._accumulatorServer = context._accumulatorServer, None  # type: ignore[assignment]
    if server:  # It may still be listening when the JVM ends, and would print a trace of that.
        server.handle_error = lambda *_: None  # type: ignore[method-assign, assignment]
    context.stop()
    if server:
        if isinstance(server.server_address, str):  # The process may end before the thread does.
            Path(server.server_address).unlink(missing_ok=True)
        threading.Thread(target=server.shutdown, daemon=True).start()


def running_jvm() -> Any:
    """Java's classes, before a context exists."""
    return SparkContext._jvm


def remember_classes(context: SparkContext) -> None:
    """Look up once the classes that every RDD needs. py4j would search all the jars each time."""
    for name in ("PythonRDD", "PythonUtils", "SimplePythonFunction"):
        setattr(context._jvm, name, getattr(context._jvm, name))


def gateway() -> Any:
    """py4j's gateway to the JVM, which outlasts a context."""
    return SparkContext._gateway


def spark_home() -> Path:
    """The Spark that PySpark would start: SPARK_HOME, or else its own copy."""
    from pyspark.find_spark_home import _find_spark_home

    return Path(_find_spark_home())


def in_connect_mode() -> bool:
    """Whether a session here is Spark Connect's. `pyspark.sql.is_remote` is new in Spark 4."""
    return "SPARK_CONNECT_MODE_ENABLED" in os.environ or "SPARK_REMOTE" in os.environ


def jvm(context: SparkContext) -> Any:
    """Java's classes. Only Hadoop's FileSystem holds a site's connectors and credentials."""
    return context._jvm


def hadoop_configuration(context: SparkContext) -> Any:
    """The Hadoop settings that Spark's own readers use. PySpark has no accessor for them."""
    return context._jsc.hadoopConfiguration()


def settings_in_force(context: SparkContext) -> Any:
    """The JVM's own SparkConf, which a local Spark's tasks read. `getConf` gives a copy."""
    return context._jsc.sc().conf()


def shuffled_together(rdd: RDD) -> RDD:
    """The items in one partition, by a shuffle that Spark can repeat after an executor is lost.

    `coalesce(1, shuffle=True)` deals items out by their order, so Spark would abort the job then.
    `partitionBy` would send them all through Python twice more.
    """
    everything_to_one = jvm(rdd.context).PythonPartitioner(1, 0)
    shuffled = rdd._jrdd.zipWithUniqueId().partitionBy(everything_to_one).keys()
    return RDD(shuffled, rdd.context, rdd._jrdd_deserializer)


def fill_cache(rdd: RDD) -> None:
    """Compute a persisted RDD. The public `count` would send it all to Python a second time."""
    rdd._jrdd.count()


def arrow_batches(frame: DataFrame) -> RDD[bytes] | None:
    """The frame's rows as Arrow record batches without a schema; None if this Spark cannot say.

    The public `mapInArrow(...).rdd` passes them through a second Python worker, and pickles them.
    """
    try:
        batches = frame._jdf.toArrowBatchRdd().toJavaRDD()
    except Py4JError as error:
        if type(error) is not Py4JError:  # The query's own error, and not a missing method.
            raise
        return None
    return RDD(batches, frame.sparkSession.sparkContext, NoOpSerializer())


def broadcast_file(broadcast: Broadcast) -> Path:
    """The driver's copy of the value, which only `destroy` would delete."""
    return Path(broadcast._path)


def weak_reference(context: SparkContext, broadcast: Broadcast) -> Any:
    """A Java reference whose `isEnqueued()` tells that no RDD or query can use the broadcast."""
    references = jvm(context).java.lang.ref
    return references.WeakReference(broadcast._jbroadcast, references.ReferenceQueue())


def class_param(name: str, doc: str) -> Param:
    """A Param to declare on a class. pyspark.ml declares its own with this placeholder parent."""
    from pyspark.ml.param import Param, Params

    return Param(Params._dummy(), name, doc)


def copy_params(source: Params, target: Any) -> Any:
    """`target` with the Params and uid of `source`, as an estimator gives them to its model."""
    return source._copyValues(target)._resetUid(source.uid)


def with_uid(params: Any, uid: str) -> Any:
    """`params` under the uid that it was saved with, as pyspark.ml's own reader restores it."""
    return params._resetUid(uid)


def spark_type(kind: pa.DataType) -> DataType:
    """Spark's type for an Arrow type. The conversions are not in PySpark's documented API."""
    from pyspark.sql.pandas.types import from_arrow_type

    return from_arrow_type(kind, prefer_timestamp_ntz=True)


def arrow_type(kind: DataType) -> pa.DataType:
    """The reverse of `spark_type`."""
    from pyspark.sql.pandas.types import to_arrow_type

    return to_arrow_type(kind)
