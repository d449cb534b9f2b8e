"""A table on the driver as a DataFrame."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from featboost_spark.engine import connect
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.frames import to_frame
from featboost_spark.io.results.schemas import portable_schema, portable_table, spark_schema

_ROWS_A_PART = 10_000


def frame_of_table(spark: SparkSession, table: pa.Table) -> DataFrame:
    """By way of Arrow, so that nulls, lists and dates keep their meaning in any session."""
    table = portable_table(table, portable_schema(table.schema))
    schema = StructType.fromJson(spark_schema(table.schema))
    if connect.is_connect(spark):
        return spark.createDataFrame(table.to_pandas(), schema)
    # `take` copies, where a pickled slice would carry the whole table.
    parts = [
        table.take(rows)
        for rows in np.array_split(np.arange(len(table)), len(table) // _ROWS_A_PART + 1)
    ]
    return to_frame(Dataset.of(Cluster(spark.sparkContext), parts), schema)
