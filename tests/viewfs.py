"""A Hadoop file system that is not `file:`, standing in for HDFS and object stores."""

import uuid

from featboost_spark.engine.hadoop import locate


def mount(spark, folder):
    """The local `folder`, reached through a viewfs:// mount of its own."""
    table = f"t{uuid.uuid4().hex}"
    configuration = spark.sparkContext._jsc.hadoopConfiguration()
    configuration.set(f"fs.viewfs.mounttable.{table}.link./data", f"file://{folder}")
    return locate(f"viewfs://{table}/data", spark.sparkContext)


def root_on(system, request, folder):
    """`folder` as a location on the "local" or the "hadoop" file system."""
    if system == "local":
        return locate(folder)
    return mount(request.getfixturevalue("spark"), folder)
