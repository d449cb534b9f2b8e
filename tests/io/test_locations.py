import errno
import os
import pickle
import random
import subprocess
import sys

import pytest

from featboost_spark.engine.hadoop import locate
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.local_disk import LocalLocation
from tests.viewfs import mount, root_on, strict


@pytest.fixture(params=["local", "hadoop"])
def root(request, tmp_path):
    return root_on(request.param, request, tmp_path)


def names(locations):
    return [location.name for location in locations]


def test_ranges_of_bytes_equal_slices(root):
    data = random.Random(0).randbytes(1000)
    file = root / "new/folder/file"
    file.write_chunks([data[:10], data[10:]])
    assert file.read_bytes() == data
    for start, length in [(0, 0), (3, 10), (990, 50), (1000, 1), (2000, 1)]:
        assert file.read_bytes(start, length) == data[start : start + length]
    assert file.read_bytes(400) == data[400:]
    (root / "empty").write_bytes(b"")
    assert (root / "empty").read_bytes() == b""
    with pytest.raises(FileNotFoundError):
        (root / "missing").read_bytes()


def test_transfers_to_the_jvm_are_joined_in_order(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("featboost_spark.engine.hadoop.TRANSFER_BYTES", 7)
    monkeypatch.setattr("featboost_spark.io.location.TRANSFER_BYTES", 7)
    file = mount(spark, tmp_path) / "file"
    file.write_bytes(bytes(range(100)))
    assert (tmp_path / "file").read_bytes() == bytes(range(100))
    assert file.read_bytes(5, 30) == bytes(range(5, 35))


def test_listing_is_recursive_sorted_and_keeps_odd_names(root, tmp_path):
    relatives = ["_first", "a/.hidden", "a/b/100% [x] #1.txt", "z"]
    for size, relative in enumerate(relatives):
        (root / relative).write_bytes(b"x" * size)
    files = root.files()
    assert [(file.relative, file.size) for file in files] == list(
        zip(relatives, range(4), strict=True)
    )
    assert [file.location for file in files] == [root / relative for relative in relatives]
    assert files[3].modified == pytest.approx((tmp_path / "z").stat().st_mtime, abs=1)
    assert [file.relative for file in (root / "a/.hidden").files()] == [".hidden"]
    assert names(root.children()) == ["_first", "a", "z"]
    assert (root / "a/b").parent == root / "a"
    assert (root / "missing").files() == (root / "z").children() == []


def test_names_with_colons_are_read_locally_and_refused_clearly_by_hadoop(spark, tmp_path):
    (tmp_path / "http:^^page").write_bytes(b"text")
    (file,) = locate(tmp_path).files()
    assert (file.relative, file.location.read_bytes()) == ("http:^^page", b"text")
    with pytest.raises(FeatBoostError, match="Rename the file"):
        mount(spark, tmp_path).files()


def test_globs_match_unless_the_path_exists(root):
    for name in ["a1.csv", "a[1].csv", "b2.csv", "c.txt"]:
        (root / name).write_bytes(b"")
    assert names((root / "*.csv").glob()) == ["a1.csv", "a[1].csv", "b2.csv"]
    assert names((root / "a[1].csv").glob()) == ["a[1].csv"]
    assert (root / "{b,c}*").glob() == [root / "b2.csv", root / "c.txt"]
    assert (root / "none/*.csv").glob() == (root / "none").glob() == []


def test_only_the_first_exclusive_creation_succeeds(root):
    file = root / "locks/1"
    assert file.create(b"first")
    assert not file.create(b"second")
    assert file.read_bytes() == b"first"


def test_moving_replaces_the_target(root):
    (root / "old/a").write_bytes(b"old")
    (root / "new/b").write_bytes(b"new")
    (root / "new").move_to(root / "old")
    (root / "old/b").move_to(root / "deep/er/c")
    assert [file.relative for file in root.files()] == ["deep/er/c"]
    with pytest.raises(FileNotFoundError):
        (root / "missing").move_to(root / "deep")
    (root / "old").delete_if_empty()
    (root / "deep").delete_if_empty()
    assert names(root.children()) == ["deep"]
    (root / "deep").delete()
    (root / "deep").delete()
    assert root.children() == []


def test_local_paths_are_absolute_and_picklable(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "http:^^x [1].txt"
    spellings = [name, tmp_path / name, f"file:{tmp_path}/{name}", f"file://{tmp_path}/a/../{name}"]
    for spelling in spellings:
        location = pickle.loads(pickle.dumps(locate(spelling)))
        assert location.is_local
        assert location.path == str(tmp_path / name)


def test_brackets_in_existing_local_folders_are_not_patterns(tmp_path):
    file = locate(tmp_path) / "data [v2]/a.csv"
    file.write_bytes(b"")
    assert (file.parent / "*.csv").glob() == [file]


def test_links_are_listed_without_looping_and_deleted_without_their_target(tmp_path):
    root = locate(tmp_path)
    (root / "real/a").write_bytes(b"a")
    (tmp_path / "link").symlink_to("real")
    (tmp_path / "real/up").symlink_to("..")
    (tmp_path / "broken").symlink_to("nowhere")
    assert [file.relative for file in root.files()] == ["broken", "link/a", "real/a"]
    (root / "link").delete()
    assert (root / "real/a").exists()


def test_bare_paths_follow_the_default_file_system(spark, tmp_path):
    context, mounted = spark.sparkContext, mount(spark, tmp_path)
    assert locate("/data/a", context).is_local
    configuration = context._jsc.hadoopConfiguration()
    configuration.set("fs.defaultFS", mounted.parent.path)
    try:
        assert locate("/data/a", context) == mounted / "a"
        assert locate("file:/data/a", context).is_local
    finally:
        configuration.set("fs.defaultFS", "file:///")
    assert (mounted / "a").resolved() == locate(tmp_path / "a").resolved()


def test_unreachable_paths_get_a_clear_error(spark):
    with pytest.raises(FeatBoostError, match="only Spark can reach"):
        locate("viewfs://table/data")
    with pytest.raises(FeatBoostError, match="connector"):
        locate("nosuchscheme:/data", spark.sparkContext)


def test_checking_an_output_folder_does_not_import_spark(tmp_path):
    program = (
        "import sys; from featboost_spark.io.results.directory import check_output;"
        "from featboost_spark.io.local_disk import local_location;"
        "check_output(local_location(sys.argv[1]), False, []); assert 'pyspark' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)


def test_a_windows_path_is_joined_by_slashes(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "sep", "\\")
        file = LocalLocation("C:\\runs\\first") / "model\\model.json"
    assert (file.name, file.uri) == ("model.json", "file:///C:/runs/first/model/model.json")


def test_a_full_disk_is_blamed_on_the_output_only_when_it_is_the_outputs(spark, tmp_path):
    def failing():
        yield b"first"
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space left"):
        locate(tmp_path / "a").write_chunks(failing())
    with pytest.raises(FeatBoostError, match=f"output is full.* strict://store{tmp_path}/full. "):
        strict(spark, tmp_path / "full/_featboost_work/staging/a").write_bytes(b"data")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_local_disk_names_the_output(tmp_path):
    (tmp_path / ".part").symlink_to("/dev/full")
    with pytest.raises(FeatBoostError, match=f"output is full.* {tmp_path}. "):
        locate(tmp_path / ".part").write_bytes(b"data")
