"""Replacing a folder's result with the staged one, so that any interruption can be undone.

`_SUCCESS` lists a result's files; whatever else is in the folder is the user's. Publishing writes
a journal, moves the earlier files aside (`_SUCCESS` first) and the staged ones in (`_SUCCESS`
last). A move may be a copy and then a deletion, so the journal's sizes tell a whole file from one
that was cut short.
"""

import json
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

from featboost_spark.errors import FeatBoostError
from featboost_spark.io.location import Location

MARKER = "_SUCCESS"
WORK = "_featboost_work"  # Spark, pandas and Arrow skip names that begin with "_".
_WRITER = "featboost"


def committed_files(folder: Location) -> list[str] | None:
    """The files of the result in `folder`, or None when it holds no finished result of ours."""
    marker = _read_json(folder / MARKER)
    return marker.get("files") if marker.get("writer") == _WRITER else None


class Publication:
    """The move of staged files into `folder`. The caller holds the folder's lock."""

    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self.staging = folder / WORK / "staging"
        self.journal = folder / WORK / "journal.json"
        self._aside = folder / WORK / "earlier"
        self._vacated = folder / WORK / "vacated"

    def publish(self) -> None:
        """Replace the earlier result's files with the staged ones."""
        earlier, staged = self._plan()
        self.journal.write_bytes(json.dumps({"earlier": earlier, "staged": staged}).encode())
        for name in reversed(earlier):
            (self._folder / name).move_to(self._aside / name)
        self._prune(earlier)
        self._vacated.write_bytes(b"")
        for name in staged:
            (self.staging / name).move_to(self._folder / name)

    def is_committed(self) -> bool:
        """Whether the journal's result is in place, with only the tidying left to do."""
        is_begun = self.journal.exists() and self._vacated.exists()
        return is_begun and committed_files(self._folder) is not None

    def undo(self) -> None:
        """Put the staged and the earlier files back. This can itself be interrupted."""
        if journal := _read_json(self.journal):
            if self._vacated.exists():
                _move_back(journal["staged"], self._folder, self.staging)
                self._prune(journal["staged"])
                self._vacated.delete()
            _move_back(journal["earlier"], self._aside, self._folder)
        self.journal.delete()

    def _plan(self) -> tuple[dict[str, int], dict[str, int]]:
        """The sizes of the earlier and the staged files, each with its marker last."""
        staged = {file.relative: file.size for file in self.staging.files()}
        staged.pop(MARKER, None)
        marker = json.dumps({"writer": _WRITER, "files": list(staged)}, indent=1).encode()
        (self.staging / MARKER).write_bytes(marker)
        staged[MARKER] = len(marker)

        listed = committed_files(self._folder)
        ours = [] if listed is None else [*listed, MARKER]
        present = self._sizes([*ours, *staged])
        earlier = {name: present[name] for name in ours if name in present}
        users = present.keys() - earlier.keys()
        clashes = (users & (staged.keys() | _folders(staged))) | (staged.keys() & _folders(users))
        if clashes:
            raise FeatBoostError(
                f"{self._folder / min(clashes)} was not written by FeatBoost, and the new result "
                "needs its name. Move it away and run the same command again."
            )
        return earlier, staged

    def _sizes(self, names: Iterable[str]) -> dict[str, int]:
        """The files now in the folder, under the top-level entries that these names touch."""
        tops = {name.partition("/")[0] for name in names}
        entries = [
            (entry, entry.is_dir()) for entry in self._folder.children() if entry.name in tops
        ]
        return {
            f"{entry.name}/{file.relative}" if is_folder else entry.name: file.size
            for entry, is_folder in entries
            for file in entry.files()
        }

    def _prune(self, names: Iterable[str]) -> None:
        for folder in sorted(_folders(names), reverse=True):
            (self._folder / folder).delete_if_empty()


def _move_back(sizes: dict[str, int], source: Location, home: Location) -> None:
    for name, size in sizes.items():
        if ".." in PurePosixPath(name).parts or not (source / name).exists():
            continue
        if [file.size for file in (home / name).files()] == [size]:
            (source / name).delete()
        else:
            (source / name).move_to(home / name)


def _folders(names: Iterable[str]) -> set[str]:
    return {str(folder) for name in names for folder in PurePosixPath(name).parents[:-1]}


def _read_json(file: Location) -> dict[str, Any]:
    """A JSON object, or an empty one when the file is missing, cut short or something else."""
    if not file.exists() or file.is_dir():
        return {}
    try:
        content = json.loads(file.read_bytes())
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}
