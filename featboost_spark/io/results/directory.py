"""An output folder that holds a whole result or plainly none, and remembers finished stages."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import Self
from urllib.parse import quote, unquote

from featboost_spark.errors import FeatBoostError
from featboost_spark.io.location import Location, naming_a_full_disk
from featboost_spark.io.results.commit import WORK, Publication, committed_files
from featboost_spark.io.results.lock import WriterLock

_LOCK = "lock"
_FILE_MANAGER_NOTES = {".DS_Store", "Thumbs.db", "desktop.ini"}


class OutputDirectory:
    """A context in which a run writes to `staging`; a clean exit publishes that as `location`.

    After an interruption, `staging`, `scratch` and the finished stages are there again for a run
    with the same `fingerprint`, and for no other. An empty fingerprint never resumes.
    """

    def __init__(
        self,
        location: Location,
        *,
        overwrite: bool = False,
        inputs: Iterable[Location] = (),
        fingerprint: str = "",
    ) -> None:
        self.location = location
        self._overwrite = overwrite
        self._inputs = list(inputs)
        self._fingerprint = fingerprint.encode()
        self._work = location / WORK
        self._stamp = self._work / "fingerprint"
        self._markers = self._work / "finished"
        self._lock = _lock_of(location)
        self._publication = Publication(location)
        self._new_folders: list[Location] = []

    @property
    def staging(self) -> Location:
        """Where the result's files go."""
        self._lock.require_held()
        return self._publication.staging

    @property
    def scratch(self) -> Location:
        """Where checkpoints go. They are deleted on success."""
        self._lock.require_held()
        return self._work / "scratch"

    def finished(self, name: str) -> bool:
        """Whether `finish` has recorded this name, in this run or an interrupted one."""
        return self._marker(name).exists()

    def finished_stages(self) -> set[str]:
        """The names that `finish` has recorded, in this run or an interrupted one."""
        return {unquote(marker.name.removesuffix(".done")) for marker in self._markers.children()}

    def finish(self, name: str) -> None:
        """Record that a stage's files are all written."""
        self._lock.require_held()
        self._marker(name).write_bytes(b"")

    def __enter__(self) -> Self:
        check_output(self.location, self._overwrite, self._inputs)
        with _writing(self.location):
            self._new_folders = _missing_folders(self.location)
            self._lock.acquire()
            try:
                self._recover()
                # Recovery, or a run that ended just now, may have left a result here.
                _require_replaceable(self.location, self._overwrite)
                if not self._can_resume():
                    self._discard_work()
                    self._stamp.write_bytes(self._fingerprint)
            except BaseException:
                self._leave()
                raise
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            with _writing(self.location):
                try:
                    self._lock.require_held()
                    self._publication.publish()
                finally:
                    self._leave()
        else:
            # The run's own error matters more than a failure to tidy, as when the JVM has died.
            with suppress(Exception):
                self._leave()

    def _marker(self, name: str) -> Location:
        return self._markers / f"{quote(name, safe='')}.done"

    def _can_resume(self) -> bool:
        is_stamped = bool(self._fingerprint) and self._stamp.exists()
        return is_stamped and self._stamp.read_bytes() == self._fingerprint

    def _recover(self) -> None:
        if self._publication.is_committed():
            self._discard_work()
        else:
            self._publication.undo()

    def _discard_work(self) -> None:
        # These two go first: without them, what an interruption leaves here is never trusted.
        self._stamp.delete()
        self._publication.journal.delete()
        for child in self._work.children():
            if child.name != _LOCK:
                child.delete()

    def _leave(self) -> None:
        try:
            if self._lock.is_held():
                self._recover()
                if not self._markers.children():
                    self._discard_work()
        finally:
            self._lock.release()
        for folder in [self._work, *self._new_folders]:
            folder.delete_if_empty()


def check_output(folder: Location, overwrite: bool, inputs: Iterable[Location] = ()) -> None:
    """Refuse what `OutputDirectory` would refuse, changing nothing."""
    with _writing(folder):
        _require_writable(folder)
        _lock_of(folder).require_free()
        for pattern in inputs:
            for source in pattern.glob():
                _require_apart(folder, source)
        if not Publication(folder).journal.exists():  # Else it is judged after recovery.
            _require_replaceable(folder, overwrite)


def require_committed(location: Location) -> None:
    """Refuse a folder that is not a finished result."""
    if committed_files(location) is not None:
        return
    if not location.exists():
        raise FeatBoostError(f"{location} does not exist. Name the --out folder of a finished run.")
    if (location / WORK).exists():
        raise FeatBoostError(
            f"{location} holds an unfinished run. Wait for it, or repeat its command to resume it."
        )
    raise FeatBoostError(
        f"{location} is not a finished FeatBoost result: its _SUCCESS file is missing, damaged or "
        "another program's. Name the --out folder of a finished run."
    )


def _lock_of(folder: Location) -> WriterLock:
    return WriterLock(folder / WORK / _LOCK, folder)


def _missing_folders(folder: Location) -> list[Location]:
    """The folder and its parents that do not exist yet, innermost first, without the root."""
    return list(takewhile(lambda place: not place.exists(), [folder, *folder.parents][:-1]))


def _require_writable(folder: Location) -> None:
    missing = _missing_folders(folder)
    nearest = missing[-1].parent if missing else folder
    if nearest.exists() and not nearest.is_dir():
        raise FeatBoostError(f"{nearest} is not a folder. Choose another --out.")
    if nearest.is_local and not os.access(nearest.path, os.W_OK | os.X_OK):
        raise FeatBoostError(f"There is no permission to write in {nearest}. Choose another --out.")


def _require_replaceable(folder: Location, overwrite: bool) -> None:
    names = {child.name for child in folder.children()} - _FILE_MANAGER_NOTES
    if names <= {WORK}:
        return
    if WORK not in names and committed_files(folder) is None:
        raise FeatBoostError(
            f"{folder} already exists and is not a FeatBoost result, so even --overwrite leaves "
            "it alone. Choose a new or empty folder for --out."
        )
    if not overwrite:
        raise FeatBoostError(
            f"{folder} already exists. Add --overwrite to replace its result, or choose another "
            "--out."
        )


def _require_apart(folder: Location, source: Location) -> None:
    real_folder, real_source = folder.resolved(), source.resolved()
    places = [real_source, source.parent.resolved() / source.name]
    if source.is_local and source.is_dir() and folder.exists():
        places += [file.location.resolved() for file in source.files()]  # Links among the files.
    if _holds(real_source, real_folder) and real_source != real_folder:
        if committed_files(source) is None:  # A saved run is not searched for documents.
            raise FeatBoostError(
                f"{folder} is inside the input {source}, where its files would be read as "
                "documents. Choose an --out outside it."
            )
    elif any(_holds(real_folder, place) for place in places):
        raise FeatBoostError(f"{folder} holds the input {source}. Choose another --out.")


def _holds(folder: Location, other: Location) -> bool:
    return f"{other.uri}/".startswith(f"{folder.uri.removesuffix('/')}/")


@contextmanager
def _writing(folder: Location) -> Iterator[None]:
    try:
        with naming_a_full_disk(folder):
            yield
    except OSError as error:
        raise FeatBoostError(
            f"Cannot write to {folder} ({error}). Check its permissions."
        ) from error
