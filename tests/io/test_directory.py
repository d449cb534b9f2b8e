import itertools
import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from featboost_spark.engine.hadoop import locate
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.local_disk import LocalLocation
from featboost_spark.io.results import lock
from featboost_spark.io.results.commit import WORK
from featboost_spark.io.results.directory import OutputDirectory, check_output, require_committed
from tests.viewfs import mount, root_on

EARLIER = {"features/a": b"old a", "features/b": b"old b", "candidates/c": b"c", "m.json": b"old"}
LATER = {"features/a": b"new a", "model/deep/d": b"new d", "m.json": b"newer"}


@pytest.fixture(params=["local", "hadoop"])
def root(request, tmp_path):
    return root_on(request.param, request, tmp_path)


@pytest.fixture
def folder(tmp_path):
    return locate(tmp_path / "out")


def stage(output, files):
    for name, data in files.items():
        (output.staging / name).write_bytes(data)
    output.finish("write")


def run(folder, files, **options):
    with OutputDirectory(folder, **options) as output:
        if not output.finished("write"):
            stage(output, files)


def interrupt(folder, files, **options):
    with pytest.raises(KeyboardInterrupt), OutputDirectory(folder, **options) as output:
        (output.scratch / "tokens").write_bytes(b"tokens")
        stage(output, files)
        raise KeyboardInterrupt


def result(folder):
    require_committed(folder)
    files = (file for file in folder.files() if not file.relative.startswith("_"))
    return {file.relative: file.location.read_bytes() for file in files}


def test_a_clean_exit_publishes_and_leaves_no_work(root):
    with OutputDirectory(root / "out") as output:
        (output.scratch / "tokens").write_bytes(b"")
        stage(output, LATER)
        with pytest.raises(FeatBoostError, match="unfinished"):
            require_committed(root / "out")
    assert result(root / "out") == LATER
    assert not (root / "out" / WORK).exists()


def test_overwriting_replaces_only_the_runs_own_files(root):
    folder, added = root / "out", {"notes.txt": b"mine", "features/notes.txt": b"also mine"}
    run(folder, EARLIER)
    for name, data in added.items():
        (folder / name).write_bytes(data)
    with pytest.raises(FeatBoostError, match="Add --overwrite"):
        run(folder, LATER)
    interrupt(folder, LATER, overwrite=True)
    assert result(folder) == EARLIER | added
    run(folder, LATER, overwrite=True)
    assert result(folder) == LATER | added
    assert not (folder / "candidates").exists()


@pytest.mark.parametrize("name", ["model/deep/d", "model", "model/deep/d/e"])
def test_a_users_file_in_the_way_stops_publishing(folder, name):
    run(folder, EARLIER)
    (folder / name).write_bytes(b"mine")
    with pytest.raises(FeatBoostError, match="Move it away"):
        run(folder, LATER, overwrite=True)
    assert result(folder) == EARLIER | {name: b"mine"}


@pytest.mark.parametrize("marker", [None, b"", b"[]", b'{"files": ["thesis.tex"]}'])
def test_a_foreign_folder_is_never_touched(folder, marker):
    (folder / "thesis.tex").write_bytes(b"mine")
    if marker is not None:
        (folder / "_SUCCESS").write_bytes(marker)
    before = folder.files()
    with pytest.raises(FeatBoostError, match="not a FeatBoost result"):
        run(folder, LATER, overwrite=True)
    with pytest.raises(FeatBoostError, match="not a finished FeatBoost result"):
        require_committed(folder)
    assert folder.files() == before


def test_missing_folders_and_files_in_the_way_are_named(folder):
    with pytest.raises(FeatBoostError, match="does not exist"):
        require_committed(folder)
    folder.write_bytes(b"mine")
    for location in [folder, folder / "below"]:
        with pytest.raises(FeatBoostError, match="out is not a folder"):
            check_output(location, True)


def test_a_folder_that_holds_an_input_is_refused(folder, tmp_path):
    run(folder, EARLIER)
    (tmp_path / "alias").symlink_to("out")
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/class").symlink_to("../out/features")
    (tmp_path / "out2").write_bytes(b"")
    for source in ["out", "out/features/a", "o*/features/*", "alias/m.json", "corpus"]:
        for name in ["out", "alias"]:
            with pytest.raises(FeatBoostError, match="holds the input"):
                check_output(locate(tmp_path / name), True, [locate(tmp_path / source)])
    check_output(folder, True, [locate(tmp_path / "out2")])


def test_an_input_is_recognised_through_a_mount(spark, folder, tmp_path):
    run(folder, EARLIER)
    with pytest.raises(FeatBoostError, match="holds the input"):
        check_output(folder, True, [mount(spark, tmp_path) / "out/features"])


def test_output_may_lie_inside_a_saved_run_but_not_inside_documents(folder, tmp_path):
    run(folder, EARLIER)
    check_output(folder / "predicted", False, [folder])
    with pytest.raises(FeatBoostError, match="inside the input"):
        check_output(locate(tmp_path / "new"), False, [locate(tmp_path)])


def test_an_early_failure_leaves_no_new_folder(root):
    (root / "existing/file").write_bytes(b"")
    (root / "existing/file").delete()
    for name in ["existing", "existing/new/out"]:
        with pytest.raises(ZeroDivisionError), OutputDirectory(root / name) as output:
            (output.staging / "half").write_bytes(b"")
            raise ZeroDivisionError
        assert (root / "existing").is_dir()
        assert (root / "existing").children() == []


@pytest.mark.parametrize(("first", "second"), [("a", "a"), ("a", "b"), ("", "")])
def test_work_is_resumed_only_under_the_same_fingerprint(root, first, second):
    interrupt(root / "out", LATER, fingerprint=first)
    is_resumed = second == "a"
    with OutputDirectory(root / "out", fingerprint=second) as output:
        assert output.finished("write") == (output.scratch / "tokens").exists() == is_resumed
        assert not output.finished("other")
    assert result(root / "out") == (LATER if is_resumed else {})


class Disk:
    """A store without atomic rename, photographed at each moment that a kill could come."""

    def __init__(self, monkeypatch, folder, album):
        self.folder, self.album, self.photographs = folder, album, []
        write_chunks, delete = LocalLocation.write_chunks, LocalLocation.delete

        def write_in_halves(location, chunks, overwrite=True):
            data = b"".join(chunks)
            for content in [data[: len(data) // 2], data]:
                write_chunks(location, [content])
                self.photograph()

        def delete_one_by_one(location):
            for child in location.children():
                child.delete()
            if location.exists():
                delete(location)
                self.photograph()

        def copy_then_delete(location, other):
            other.write_bytes(location.read_bytes())
            location.delete()

        monkeypatch.setattr(LocalLocation, "write_chunks", write_in_halves)
        monkeypatch.setattr(LocalLocation, "delete", delete_one_by_one)
        monkeypatch.setattr(LocalLocation, "move_to", copy_then_delete)

    def photograph(self):
        copy = self.album / str(len(self.photographs))
        shutil.copytree(self.folder.path, copy, ignore=shutil.ignore_patterns("lock"))
        self.photographs.append(locate(copy))


def killed_states(folder, album, action):
    with pytest.MonkeyPatch.context() as monkeypatch:
        disk = Disk(monkeypatch, folder, album)
        action()
    return disk.photographs


def is_committed(folder):
    try:
        require_committed(folder)
    except FeatBoostError:
        return False
    return True


def test_a_kill_at_any_moment_of_a_first_run_is_mended_by_the_same_command(folder, tmp_path):
    states = killed_states(folder, tmp_path / "a", lambda: run(folder, LATER, fingerprint="f"))
    assert len(states) > 20
    for state in states:
        if not is_committed(state):
            run(state, LATER, fingerprint="f")
        assert result(state) == LATER


def test_a_kill_while_overwriting_or_recovering_never_mixes_results(folder, tmp_path):
    def overwrite(location):
        run(location, LATER, overwrite=True, fingerprint="f")

    def recover(location):
        with pytest.raises(FeatBoostError, match="Add --overwrite"):
            run(location, {})

    run(folder, EARLIER)
    states = killed_states(folder, tmp_path / "a", lambda: overwrite(folder))
    last_torn = [state for state in states if not is_committed(state)][-1]
    states += killed_states(last_torn, tmp_path / "b", lambda: recover(last_torn))
    assert result(last_torn) == EARLIER
    for state in states:
        expected = result(state) if is_committed(state) else EARLIER
        assert expected in (EARLIER, LATER)
        recover(state)
        assert result(state) == expected
        overwrite(state)
        assert result(state) == LATER
        assert not (state / WORK).exists()


def test_an_error_while_publishing_restores_the_earlier_result_at_once(folder, monkeypatch):
    run(folder, EARLIER)
    move_to, calls = LocalLocation.move_to, itertools.count()

    def fail_once(location, other):
        if next(calls) == len(EARLIER) + 2:
            raise OSError("No space left on device")
        move_to(location, other)

    monkeypatch.setattr(LocalLocation, "move_to", fail_once)
    with pytest.raises(FeatBoostError, match=f"output is full.*{folder}"):
        run(folder, LATER, overwrite=True)
    assert result(folder) == EARLIER


def test_a_second_writer_is_refused_and_disturbs_nothing(root):
    with OutputDirectory(root / "out") as output:
        stage(output, LATER)
        with pytest.raises(FeatBoostError, match="another run"):
            run(root / "out", EARLIER, overwrite=True)
    assert result(root / "out") == LATER


HOLD = """
import sys
from featboost_spark.io.results.directory import OutputDirectory
from featboost_spark.io.local_disk import local_location
with OutputDirectory(local_location(sys.argv[1]), fingerprint="f") as output:
    output.finish("tokens")
    print(flush=True)
    sys.stdin.read()
"""


def test_a_killed_drivers_lock_is_taken_over_at_once(folder):
    command = [sys.executable, "-c", HOLD, folder.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as driver:
        driver.stdout.readline()
        with pytest.raises(FeatBoostError, match=f"process {driver.pid}"):
            check_output(folder, False)
        driver.kill()
    with OutputDirectory(folder, fingerprint="f") as output:
        assert output.finished("tokens")


def age(folder):
    for file in (folder / WORK / "lock").files():
        os.utime(file.location.path, (0, time.time() - lock.LAPSE_SECONDS - 1))


def test_a_lapsed_writer_elsewhere_is_replaced_and_does_not_publish(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(lock.socket, "gethostname", lambda: "elsewhere")
        first = OutputDirectory(folder).__enter__()
    stage(first, EARLIER)
    age(folder)
    with OutputDirectory(folder) as second:
        stage(second, LATER)
        with pytest.raises(FeatBoostError, match="lost its lock"):
            first.finish("late")
        with pytest.raises(FeatBoostError, match="lost its lock"):
            first.__exit__(None, None, None)
    assert result(folder) == LATER


def test_a_live_writer_elsewhere_is_refused_at_its_next_heartbeat(folder, monkeypatch):
    monkeypatch.setattr(lock, "HEARTBEAT_SECONDS", 0.02)
    with OutputDirectory(folder) as first:
        monkeypatch.setattr(lock.socket, "gethostname", lambda: "elsewhere")
        with pytest.raises(FeatBoostError, match="another run"):
            run(folder, EARLIER)
        stage(first, LATER)
    assert result(folder) == LATER


def test_a_driver_restarted_elsewhere_waits_for_the_lock_and_resumes(root, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(lock.socket, "gethostname", lambda: "node-1")
        dead = OutputDirectory(root / "out", fingerprint="f").__enter__()
    stage(dead, LATER)
    dead._lock._released.set()
    monkeypatch.setattr(lock, "HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(lock, "LAPSE_SECONDS", 1.0)
    for file in (root / "out" / WORK / "lock").files():  # A clock that is ahead prolongs nothing.
        os.utime(file.location.path.removeprefix("strict://store"), (0, time.time() + 3600))
    check_output(root / "out", False)
    run(root / "out", EARLIER, fingerprint="f")
    assert result(root / "out") == LATER
    assert "on node-1. Waiting up to 1 seconds" in caplog.text


def test_a_damaged_marker_cannot_name_files_outside_the_folder(folder, tmp_path):
    run(folder, EARLIER)
    (tmp_path / "mine").write_bytes(b"mine")
    marker = json.loads((folder / "_SUCCESS").read_bytes())
    marker["files"] += ["../mine", str(tmp_path / "mine")]
    (folder / "_SUCCESS").write_bytes(json.dumps(marker).encode())
    run(folder, LATER, overwrite=True)
    assert (tmp_path / "mine").exists()
