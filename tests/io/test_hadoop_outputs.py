"""What Hadoop, Spark and table formats leave on a disk."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from featboost_spark.errors import FeatBoostError
from featboost_spark.io.listing import list_input
from tests.viewfs import strict

CODECS = {"deflate": "DefaultCodec", "snappy": "SnappyCodec", "lz4": "Lz4Codec"}
CHANCE = random.Random(0)
# The long one is several chunks of one compressed block.
TEXTS = ["first", " ".join(CHANCE.choices(["red", "green", "blue"], k=150_000)), "last é"]
LINES = [json.dumps({"text": text}) for text in TEXTS]


def texts(rows):
    return [row["text"] for row in rows]


@pytest.mark.parametrize("suffix", CODECS)
def test_parts_in_hadoops_codecs_are_tables(spark, tmp_path, read_here, suffix):
    java, part = spark.sparkContext._jvm, tmp_path / f"part-00000.{suffix}"
    codec = getattr(java.org.apache.hadoop.io.compress, CODECS[suffix])()
    codec.setConf(spark.sparkContext._jsc.hadoopConfiguration())
    stream = codec.createOutputStream(java.java.io.FileOutputStream(str(part)))
    for line in LINES:
        stream.write(f"{line}\n".encode())
    stream.close()
    assert texts(read_here(tmp_path)[0]) == TEXTS
    part.write_bytes(part.read_bytes()[:-9])
    with pytest.raises(FeatBoostError, match="cannot be read"):
        read_here(tmp_path)


@pytest.mark.parametrize(("suffix", "codec"), [("zst", "zstd"), ("lz4", "lz4")])
def test_framed_codecs_are_read(parse, suffix, codec):
    data = pa.compress("\n".join(LINES).encode(), codec, asbytes=True)
    assert texts(parse(data, f"a.jsonl.{suffix}")[0]) == TEXTS


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"text": [text]}), path)


@pytest.mark.parametrize("mark", ["_delta_log/0.json", ".hoodie/a", "metadata/v1.metadata.json"])
def test_no_part_of_a_versioned_table_is_read_as_plain_files(tmp_path, read_here, mark):
    save(tmp_path / "t/data/day=1/a.parquet", "deleted")
    save(tmp_path / "beside/a.parquet", "plain")
    (tmp_path / "t" / mark).parent.mkdir()
    (tmp_path / "t" / mark).write_text("{}")
    for part in ["t", "t/data", "t/data/day=1", "*/data/*/*.parquet", "t/data/day=1/a.parquet"]:
        with pytest.raises(FeatBoostError, match="table:NAME"):
            read_here(tmp_path / part)
    assert texts(read_here(tmp_path / "beside")[0]) == ["plain"]


def test_only_the_committed_files_of_a_streaming_sink_are_read(spark, tmp_path, read_here):
    sink = tmp_path / "sink"
    for number in range(3):
        save(tmp_path / f"in/{number}.parquet", f"text {number}")
    rows = spark.readStream.schema("text string").option("maxFilesPerTrigger", 1)
    writer = rows.parquet(str(tmp_path / "in")).selectExpr("text", "1 AS day").writeStream
    spark.conf.set("spark.sql.streaming.fileSink.log.compactInterval", 2)
    writer = writer.partitionBy("day").trigger(availableNow=True)
    writer.start(str(sink), "parquet", checkpointLocation=str(tmp_path / "c")).awaitTermination()
    spark.conf.unset("spark.sql.streaming.fileSink.log.compactInterval")
    save(sink / "day=1/part-00000-failed.parquet", "never committed")
    for part in ["", "day=1", "*/*.parquet"]:
        assert sorted(texts(read_here(sink / part)[0])) == ["text 0", "text 1", "text 2"]
    assert len(list_input(strict(spark, sink / "day=1"), "sink").files) == 3
