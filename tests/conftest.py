import pytest

from featboost_spark.engine.session import start_context


@pytest.fixture(scope="session")
def spark():
    from pyspark.sql import SparkSession

    return SparkSession(start_context("local[2]"))
