"""Arrow schemas as Spark's, MLlib's vectors and feature names included."""

import json

import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql.types import StructField, StructType

from featboost_spark.core.vectors import VECTOR
from featboost_spark.engine import private
from featboost_spark.io.results.schemas import ML_ATTRIBUTES, portable_type


def spark_schema(schema: pa.Schema) -> StructType:
    """The schema under which Spark reads `portable_table`s of this one."""
    return StructType([_spark_field(field) for field in schema])


def _spark_field(field: pa.Field) -> StructField:
    portable = portable_type(field.type)
    if portable != portable_type(VECTOR):
        return StructField(field.name, private.spark_type(portable))
    attributes = (field.metadata or {}).get(ML_ATTRIBUTES.encode())
    metadata = {ML_ATTRIBUTES: json.loads(attributes)} if attributes else {}
    return StructField(field.name, VectorUDT(), metadata=metadata)
