"""A DataFrame's rows reach Arrow unchanged, by the short way and by the long."""

import datetime

import pyarrow as pa
import pytest

from featboost_spark.engine import private, transport

PLAIN = "s string, b binary, t boolean, i int, l bigint, f float, d double"
ROWS = [("é" * n, bytes(n), n % 2 == 0, n, n << 40, n / 4, n / 3) for n in range(5)] + [(None,) * 7]


def rows_of(frame):
    tables = transport.frame_tables(frame).collect()
    return [tuple(row.values()) for row in pa.concat_tables(tables).to_pylist()]


@pytest.mark.parametrize("large_strings", ["false", "true"])
def test_plain_columns_arrive_as_they_were_given(spark, large_strings):
    spark.conf.set(transport._LARGE_STRINGS, large_strings)
    try:
        assert rows_of(spark.createDataFrame(ROWS, PLAIN)) == ROWS
    finally:
        spark.conf.unset(transport._LARGE_STRINGS)


def test_other_types_and_another_spark_take_the_long_way(spark, monkeypatch):
    nested = [([1, 2], datetime.date(2020, 1, 2))]
    assert rows_of(spark.createDataFrame(nested, "a array<int>, day date")) == nested
    frame = spark.createDataFrame(ROWS, PLAIN)
    assert private.arrow_batches(frame) is not None
    monkeypatch.setattr(frame, "_jdf", private.jvm(spark.sparkContext).Object())
    assert private.arrow_batches(frame) is None
    monkeypatch.undo()
    monkeypatch.setattr(private, "arrow_batches", lambda _: None)
    assert rows_of(frame) == ROWS


def test_a_query_that_is_fitted_on_runs_once(spark):
    from pyspark.sql.functions import udf

    from featboost_spark import FeatBoost

    calls = spark.sparkContext.accumulator(0)

    def text(number):
        calls.add(1)
        return f"word{number % 2} other{number}"

    frame = spark.range(40).select(udf(text)("id").alias("text"))
    FeatBoost(recipe="tf-idf", labelCol="").fit(frame)
    assert calls.value == 40
