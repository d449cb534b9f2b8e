import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Row
from scipy import sparse

from featboost_spark.core.vectors import to_vectors
from featboost_spark.engine.hadoop import locate
from featboost_spark.engine.parquet import write_tables
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.local_disk import LocalLocation
from featboost_spark.io.results import parquet_files
from featboost_spark.io.results.directory import OutputDirectory
from featboost_spark.io.results.parquet_files import write_small_table
from featboost_spark.io.results.schemas import spark_schema, vector_field
from tests.helpers import dataset_of
from tests.viewfs import root_on, strict

IDS = pa.schema([("id", pa.string())])


@pytest.fixture(params=["local", "hadoop"])
def root(request, tmp_path):
    return root_on(request.param, request, tmp_path)


def ids(*values):
    return pa.table([pa.array(values, pa.string())], schema=IDS)


def attributes(field):
    return spark_schema(pa.schema([field]))["fields"][0]["metadata"]["ml_attr"]


def test_tables_are_written_in_one_pass_and_feed_mllib(spark, root):
    matrix = np.random.default_rng(0).random((40, 3)).round()
    schema = pa.schema(
        [("row", pa.int64()), ("label", pa.float64()), vector_field("features", 3, ["a", "é", "a"])]
    )

    def part(rows, form):
        return pa.table([rows, matrix[rows, 0], to_vectors(form(matrix[rows]))], schema=schema)

    parts = [
        ("features", "0", part(np.arange(20), sparse.csr_matrix)),
        ("features", "1", part(np.arange(20, 40), np.asarray)),
        ("ids", "0", ids("007")),
        ("none", "0", schema.empty_table()),
    ]
    seen = spark.sparkContext.accumulator(0)
    counted = dataset_of(spark, parts, 2).map(lambda part: seen.add(1) or part)
    (root / "features/part-stale.parquet").write_bytes(b"cut short")
    write_tables(counted, {"features": schema, "ids": IDS, "none": schema}, root)

    assert seen.value == len(parts)
    frame = spark.read.parquet((root / "features").path)
    assert frame.schema["features"].dataType == VectorUDT()
    assert frame.schema["features"].metadata["ml_attr"] == attributes(schema.field("features"))
    assert np.array_equal([row.features.toArray() for row in sorted(frame.collect())], matrix)
    assert LogisticRegression(maxIter=3).fit(frame).coefficients.toArray().argmax() == 0
    assert [row.id for row in spark.read.parquet((root / "ids").path).collect()] == ["007"]
    empty = spark.read.parquet((root / "none").path)
    assert (empty.schema, empty.collect()) == (frame.schema, [])


def test_a_published_top_level_table_is_read_directly_with_any_kept_type(spark, root, tmp_path):
    moment = datetime.datetime(2020, 1, 2, 3, 4, 5)
    columns = {
        "a b.c": (pa.array(["x"], pa.large_string()), "x"),
        "category": (pa.array(["x"]).dictionary_encode(), "x"),
        "nothing": (pa.nulls(1), None),
        "byte": (pa.array([255], pa.uint8()), 255),
        "huge": (pa.array([2**64 - 1], pa.uint64()), decimal.Decimal(2**64 - 1)),
        "moment": (pa.array([moment], pa.timestamp("ns")), moment),
        "day": (pa.array([moment.date()]), moment.date()),
        "time": (pa.array([moment.time()], pa.time32("s")), "03:04:05"),
        "span": (pa.array([5], pa.duration("s")), datetime.timedelta(seconds=5)),
        "map": (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), {"k": 1}),
        "top": (pa.array([[{"p": 0.5}]]), [Row(p=0.5)]),
        "phrases": (pa.array([["x"]], pa.large_list(pa.large_string())), ["x"]),
    }
    table = pa.table({name: array for name, (array, _) in columns.items()})
    with OutputDirectory(root / "out") as output:
        (output.staging / "part-stale.parquet").write_bytes(b"cut short")
        parts = dataset_of(spark, [("", "0", table)], 1)
        write_tables(parts, {"": table.schema}, output.staging)
    with pytest.raises(KeyError), OutputDirectory(root / "out", overwrite=True) as output:
        (output.staging / "part-0.parquet").write_bytes(b"cut short")
        output.finish("tokens")
        raise KeyError

    rows = [row.asDict() for row in spark.read.parquet((root / "out").path).collect()]
    assert rows == [{name: value for name, (_, value) in columns.items()}]
    assert pd.read_parquet(tmp_path / "out")["a b.c"].tolist() == ["x"]


def test_parts_of_executors_without_the_drivers_disk_go_through_the_driver(
    spark, tmp_path, monkeypatch
):
    # Without the probe file, tasks see what those on another machine would.
    write = LocalLocation.write_bytes
    monkeypatch.setattr(LocalLocation, "write_bytes", lambda file, data: data and write(file, data))
    parts = [("t", str(index), ids(str(index))) for index in range(3)]
    write_tables(dataset_of(spark, parts, 2), {"t": IDS}, locate(tmp_path))
    assert pq.read_table(tmp_path / "t") == ids("0", "1", "2")


def test_parts_that_share_a_name_are_refused(spark, tmp_path):
    parts = dataset_of(spark, [("t", "0", ids("a")), ("t", "0", ids("b"))], 2)
    with pytest.raises(ValueError, match="share a name"):
        write_tables(parts, {"t": IDS}, locate(tmp_path))


def test_row_groups_stay_small_when_rows_are_uneven(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_files, "ROW_GROUP_BYTES", 10_000)
    table = pa.table({"values": [[1.0] * size for size in [1] * 500 + [500] * 20]})
    write_small_table(table, locate(tmp_path / "t.parquet"))
    file = pq.ParquetFile(tmp_path / "t.parquet")
    assert file.read().to_pydict() == table.to_pydict()
    assert max(file.read_row_group(at).nbytes for at in range(file.num_row_groups)) < 11_000


def test_feature_names_are_unique_and_bounded():
    numeric = attributes(vector_field("f", 5, ["a", "a", "a#1", "", "b"]))["attrs"]["numeric"]
    names = [attribute["name"] for attribute in numeric]
    assert len(set(names) - {""}) == 5
    assert names[::2] == ["a", "a#1", "b"]
    many = [str(index) for index in range(20_001)]
    assert "attrs" in attributes(vector_field("f", 20_000, many[:-1]))
    assert attributes(vector_field("f", 20_001, many)) == {"num_attrs": 20_001}
    assert attributes(vector_field("f", 7, None)) == {"num_attrs": 7}


def test_the_schema_in_the_footer_is_sparks_own():
    field = spark_schema(pa.schema([vector_field("f", 2)]))["fields"][0]
    assert field["type"] == VectorUDT().jsonValue()


def test_writing_changes_no_setting_of_the_session(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(type(spark.conf), "set", lambda *_: pytest.fail("a setting was changed"))
    texts = [f"{number:0100}" for number in range(3000)]
    parts = dataset_of(spark, [("t", "0", ids(*texts[:2000])), ("t", "1", ids(*texts[2000:]))], 1)
    write_tables(parts, {"t": IDS}, strict(spark, tmp_path))
    assert pq.read_table(tmp_path / "t")["id"].to_pylist() == texts
    with pytest.raises(FeatBoostError, match=f"output is full.*{tmp_path}/full/t. "):
        write_tables(parts, {"t": IDS}, strict(spark, tmp_path / "full"))
