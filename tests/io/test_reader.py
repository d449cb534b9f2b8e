import gzip
import json
import os
from operator import itemgetter

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from pyspark.ml.linalg import Vectors

from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.failures import task_errors
from featboost_spark.engine.reading import fetching, large_files
from featboost_spark.engine.reading.corpus import documents_from_frame, read_corpus
from featboost_spark.errors import FeatBoostError
from featboost_spark.io import local_input, problems
from featboost_spark.io.columns import Columns
from tests.viewfs import driver_counts, strict


@pytest.fixture
def read(spark):
    def reader(source, encoding=None, **columns):
        return read_corpus(Cluster(spark.sparkContext), str(source), Columns(**columns), encoding)

    return reader


@pytest.fixture
def mounted(spark):
    """Gives a temporary path's address on a file system that only Hadoop can read."""
    return lambda path: strict(spark, path).path


@pytest.fixture
def small_blocks(spark, monkeypatch):
    monkeypatch.setattr(large_files, "WHOLE_FILE_BYTES", 100)
    monkeypatch.setattr(fetching, "BLOCK_BYTES", 50_000)
    spark.conf.set("spark.sql.files.maxPartitionBytes", 300_000)
    yield
    spark.conf.unset("spark.sql.files.maxPartitionBytes")


def rows(corpus):
    tables = corpus.tables.collect()
    assert all(table.schema == corpus.schema for table in tables)
    return pa.concat_tables(tables).to_pylist()


def by_id(corpus):
    return sorted(rows(corpus), key=itemgetter("id"))


def write(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data.encode() if isinstance(data, str) else data)


def test_class_folders(read, tmp_path):
    write(
        tmp_path,
        {
            "README.md": "About",
            "ham/.DS_Store": b"\0\0\0\1Bud1",
            "ham/_draft": "señor".encode("cp1252"),
            "ham/empty.txt": "",
            "ham/uni/12:30.html": '<meta charset="koi8-r">да'.encode("koi8-r"),
            "spam/a.txt.gz": gzip.compress("wide é".encode("utf-16")),
            "spam/logo.png": b"\x89PNG\r\n",
        },
    )
    (tmp_path / "spam/gone").symlink_to(tmp_path / "nowhere")
    corpus = read(tmp_path, group="folder")
    assert list(map(itemgetter("id", "text", "label", "group", "problem"), rows(corpus))) == [
        ("ham/_draft", "señor", "ham", None, None),
        ("ham/empty.txt", "", "ham", None, None),
        ("ham/uni/12:30.html", '<meta charset="koi8-r">да', "ham", "uni", None),
        ("spam/a.txt.gz", "wide é", "spam", None, None),
        ("spam/gone", "", "spam", None, problems.UNREADABLE_FILE),
        ("spam/logo.png", "", "spam", None, problems.NOT_TEXT),
    ]
    assert corpus.labelled
    assert all(name in " ".join(corpus.notes) for name in (".DS_Store", "README.md"))
    assert not read(tmp_path / "spam").labelled


def test_train_and_test_folders_are_splits_not_classes(read, tmp_path):
    write(tmp_path, dict.fromkeys(["test/neg/1", "train/pos/1", "train/unsup/1"], "words"))
    found = [(row["split"], row["label"]) for row in rows(read(tmp_path))]
    assert found == [("test", "neg"), ("train", "pos"), ("unlabelled", None)]


def test_a_glob_names_files_from_its_fixed_folder(read, tmp_path):
    write(tmp_path, {"a/1.txt": "one", "b/2.txt": "two", "b/3.log": "three"})
    found = [(row["id"], row["label"]) for row in rows(read(f"file:{tmp_path}/*/*.txt"))]
    assert found == [("a/1.txt", "a"), ("b/2.txt", "b")]


def test_a_partitioned_dataset(read, tmp_path):
    data = pa.table({"text": ["a", "b", "c"], "label": ["x/y", "z", None], "n": [1, 2, 3]})
    pq.write_to_dataset(data, tmp_path, partition_cols=["label"])
    write(tmp_path, {"_SUCCESS": "", "label=z/.part.crc": "crc", "_temporary/0/a.parquet": "half"})
    corpus = read(tmp_path, keep=("n",))
    found = sorted((row["text"], row["label"], row["keep:n"]) for row in rows(corpus))
    assert found == [("a", "x/y", 1), ("b", "z", 2), ("c", None, 3)]
    assert corpus.columns == ["text", "n", "label"]
    assert len(corpus.notes) == 1


def test_files_of_different_formats_share_one_schema(read, tmp_path):
    write(tmp_path, {"a.csv": "Text,n\none,01\n", "b.jsonl": '{"text":"two","n":2,"label":1}'})
    write(tmp_path, {"c.csv": "", "notes.txt": "a note"})
    found = [
        (row["text"], row["label"], row["keep:n"]) for row in rows(read(tmp_path, keep=("n",)))
    ]
    assert found == [("one", None, "01"), ("two", "1", "2")]


@pytest.mark.parametrize("scan_bytes", [0, 10**9])
def test_large_files_fill_every_core(read, tmp_path, write_awkward_csv, monkeypatch, scan_bytes):
    monkeypatch.setattr(local_input, "SMALL_FILE_BYTES", scan_bytes)
    written = write_awkward_csv(tmp_path / "a.csv", 12_000)
    write_awkward_csv(tmp_path / "wide.csv", 12_000, encoding="utf-16")
    texts = [text for text, _ in written]
    pq.write_table(pa.table({"text": texts}), tmp_path / "a.parquet")
    for name in ("a.csv", "wide.csv", "a.parquet"):
        parts = [
            pa.concat_tables(part) for part in read(tmp_path / name).tables.rdd.glom().collect()
        ]
        assert len(parts) == 2
        assert min(part.num_rows for part in parts) > 4000
        found = [(row["id"], row["text"]) for part in parts for row in part.to_pylist()]
        assert found == [(f"{name}:{number}", text) for number, text in enumerate(texts, 1)]


def test_many_small_files_make_few_partitions(read, tmp_path):
    write(tmp_path, {f"{number % 3}/{number}": "word " * 100 for number in range(1500)})
    assert read(tmp_path).tables.partitions == 2


def test_bad_input_fails_before_any_job(read, tmp_path):
    write(tmp_path, {"none.csv": "", "head.csv": "text,label\n", "d/a/1": "x", "e/.hidden": "x"})
    write(tmp_path, {"s.csv": "text,part\na,7\n", "delta/_delta_log/0.json": "{}"})
    for source, options, message in [
        ("missing.csv", {}, "does not exist"),
        ("*.tsv", {}, "does not exist"),
        ("none.csv", {}, "is empty"),
        ("head.csv", {}, "is empty"),
        ("e", {}, "is empty"),
        ("d", {"text": ("body",)}, "no column 'body'; its columns are 'id', 'text', 'label'"),
        ("s.csv", {"split": "part"}, "the split '7'"),
        ("s.csv", {"encoding": "utf-9"}, "'utf-9' is not known"),
        ("delta", {}, "table:NAME"),
    ]:
        with pytest.raises(FeatBoostError, match=message):
            read(tmp_path / source, **options)


def test_the_fingerprint_follows_the_files(read, tmp_path):
    write(tmp_path, {"a.csv": "text\none\n"})
    before = read(tmp_path).fingerprint
    assert read(tmp_path).fingerprint == before
    os.utime(tmp_path / "a.csv", (1, 1))
    assert read(tmp_path).fingerprint != before


def test_frames_and_catalog_tables(spark, read):
    frame = spark.range(0, 7, 1, 3).selectExpr(
        "concat('t', id) AS `The.Text`", "CAST(id % 2 AS double) AS label", "array(id) AS n"
    )
    options = {"text": ("the text",), "keep": ("n",)}
    corpus = documents_from_frame(Cluster(spark.sparkContext), frame, Columns(**options))
    assert list(map(itemgetter("id", "text", "label", "keep:n"), rows(corpus))) == [
        (f"DataFrame:{number + 1}", f"t{number}", str(number % 2), [number]) for number in range(7)
    ]
    frame.coalesce(1).createOrReplaceTempView("letters")
    named, bare = read("table:letters", **options), read("letters", **options)
    assert [row["id"] for row in rows(bare)] == [f"letters:{number}" for number in range(1, 8)]
    assert named.fingerprint != bare.fingerprint
    with pytest.raises(FeatBoostError, match="table absent cannot be read"):
        read("table:absent")
    with pytest.raises(FeatBoostError, match="is empty"):
        documents_from_frame(Cluster(spark.sparkContext), frame.limit(0), Columns(**options))


def test_a_folder_on_hadoop_equals_the_local_one(read, mounted, tmp_path):
    names = ["a/1.txt", "a/_2", "a/x, y", "b c/[3] 50%.txt", "b c/é{4}", "_d/5"]
    write(tmp_path, {name: f"señor {name}".encode("cp1252") for name in names} | {"a/empty": ""})
    assert by_id(read(mounted(tmp_path))) == rows(read(tmp_path))


def test_small_tables_on_hadoop_equal_the_local_ones(read, mounted, tmp_path, write_awkward_csv):
    write_awkward_csv(tmp_path / "a.csv", 50, encoding="cp1252")
    pq.write_table(pa.table({"text": ["p"], "label": [1]}), tmp_path / "b.parquet")
    write(tmp_path, {"c.jsonl.gz": gzip.compress(b'{"text": "j"}\n' * 3)})
    assert by_id(read(mounted(tmp_path))) == by_id(read(tmp_path))
    with pytest.raises(FeatBoostError, match=r"a\.csv has no column 'body'"):
        read(mounted(tmp_path), text=("body",))
    with pytest.raises(FeatBoostError, match=r"a\.csv, line 2: the split"):
        read(mounted(tmp_path / "a.csv"), split="label")


def test_large_tables_on_hadoop_equal_the_local_ones(
    read, mounted, tmp_path, write_awkward_csv, small_blocks
):
    written = write_awkward_csv(tmp_path / "a b.csv", 7000, encoding="utf-8-sig")
    write_awkward_csv(tmp_path / "wide.csv", 3000, encoding="utf-16")
    data = pa.table({"text": [text for text, _ in written]})
    unused = pa.array(range(len(data)), pa.timestamp("ns"))  # As pandas writes, and Spark refuses.
    pq.write_table(
        data.append_column("time", unused),
        tmp_path / "é 1%.parquet",
        row_group_size=900,
        compression="none",
    )
    pa.orc.write_table(data, tmp_path / "a.orc", stripe_size=100_000)
    write(tmp_path, {"c.csv.gz": gzip.compress((tmp_path / "a b.csv").read_bytes())})
    assert by_id(read(mounted(tmp_path))) == by_id(read(tmp_path))


def test_large_files_on_hadoop_keep_late_columns_and_types_that_spark_lacks(
    read, mounted, tmp_path, small_blocks
):
    records = [{"text": "x" * 30, "n": 1}] * 12_000 + [{"text": "y", "label": "late", "n": 0.5}]
    write(tmp_path, {"a.jsonl": "\n".join(map(json.dumps, records))})
    assert rows(read(mounted(tmp_path), keep=("n",))) == rows(read(tmp_path, keep=("n",)))
    times = pa.table({"text": ["a"], "n": pa.array([1000], pa.timestamp("ns"))})
    pq.write_table(times, path := tmp_path / "t.parquet")
    assert rows(read(mounted(path), keep=("n",))) == rows(read(path, keep=("n",)))


@pytest.mark.parametrize(("count", "whole_bytes"), [(1000, 10**6), (40, 100)])
def test_the_driver_reads_a_bounded_amount_of_many_remote_parts(
    spark, read, mounted, tmp_path, monkeypatch, count, whole_bytes
):
    monkeypatch.setattr(large_files, "WHOLE_FILE_BYTES", whole_bytes)
    row = "word " * 300
    # The columns change places, so no file's header may stand for another's.
    parts = ["text,label\n" + f"{row},a\n" * 20, "label,text\n" + f"a,{row}\n" * 20]
    write(tmp_path, {f"part-{number:05}.csv": parts[number % 2] for number in range(count)})
    source = mounted(tmp_path)
    driver_counts(spark)
    tables = read(source).tables
    found = tables.map(
        lambda table: (table.num_rows, table["label"].unique().to_pylist())
    ).collect()
    assert sum(size for size, _ in found) == count * 20
    assert {label for _, labels in found for label in labels} == {"a"}
    asked = driver_counts(spark)
    assert asked.opens <= 2
    assert asked.bytes < 100_000
    assert asked.requests < 5 * count + 50


def test_large_remote_files_unlike_their_example_are_refused(
    read, mounted, tmp_path, monkeypatch, small_blocks
):
    monkeypatch.setattr(large_files, "EXAMPLES", 1)
    for number, name in enumerate(["text", "body"]):
        pq.write_table(pa.table({name: ["words"] * 1000}), tmp_path / f"{number}.parquet")
    with pytest.raises(FeatBoostError, match=r"1\.parquet has no text"), task_errors():
        rows(read(mounted(tmp_path)))


def test_vectors_and_lists_of_labels_survive_frames_and_sparks_reader(
    spark, read, mounted, tmp_path, small_blocks
):
    frame = spark.createDataFrame([("x", ["a", "b"], Vectors.dense(1, 2))], ["text", "label", "v"])
    frame.coalesce(1).write.parquet(str(path := tmp_path / "t"))
    from_frame = documents_from_frame(Cluster(spark.sparkContext), frame, Columns(side=("v",)))
    for corpus in (from_frame, read(path, side=("v",)), read(mounted(path), side=("v",))):
        (row,) = rows(corpus)
        assert row["label"] == "a\x1fb"
        assert row["side:v"] == {"type": 1, "size": None, "indices": None, "values": [1.0, 2.0]}
