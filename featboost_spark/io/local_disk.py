"""Locations on this machine's disk."""

from __future__ import annotations

import glob
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from featboost_spark.errors import FeatBoostError
from featboost_spark.io.location import SCHEME, FileInfo, Location

_FILE_PREFIX = re.compile(r"^file:(//(localhost)?(?=/))?(/(?=[a-z]:/))?", re.IGNORECASE)
_ALTERNATIVES = re.compile(r"\{([^{}]*,[^{}]*)\}")


@dataclass(frozen=True)
class LocalLocation(Location):
    """A path on this machine. It needs no JVM and can be sent to tasks."""

    is_local = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", self.path.replace(os.sep, "/"))

    @property
    def parent(self) -> Location:
        return LocalLocation(str(Path(self.path).parent))

    def resolved(self) -> Location:
        return LocalLocation(os.path.realpath(self.path))

    def exists(self) -> bool:
        return os.path.lexists(self.path)

    def is_dir(self) -> bool:
        return Path(self.path).is_dir()

    def children(self) -> list[Location]:
        entries = sorted(Path(self.path).iterdir()) if self.is_dir() else []
        return [self / entry.name for entry in entries]

    def read_bytes(self, start: int = 0, length: int | None = None) -> bytes:
        with Path(self.path).open("rb") as file:
            file.seek(start)
            return file.read(length)

    def delete(self) -> None:
        path = Path(self.path)
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    def delete_if_empty(self) -> None:
        with suppress(OSError):
            Path(self.path).rmdir()

    def move_to(self, other: Location) -> None:
        if self.is_dir() or (self.exists() and other.is_dir()):
            other.delete()
        Path(self.path).replace(LocalLocation(other.path)._prepared())

    def _create(self, overwrite: bool) -> BinaryIO:
        return self._prepared().open("wb" if overwrite else "xb")

    def _prepared(self) -> Path:
        """The path, with its parents made."""
        path = Path(self.path)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _walk(self) -> Iterator[FileInfo]:
        if self.is_dir():
            return _walk_folder(self.path, "", frozenset())
        return iter([_local_info(self.path, self.name)])

    def _matches(self) -> Iterator[Location]:
        # The folders that exist are literal, even when their names hold "[" or "{".
        root = next(folder for folder in Path(self.path).parents if folder.exists())
        for pattern in _expand_alternatives(str(Path(self.path).relative_to(root))):
            for match in glob.glob(pattern, root_dir=root, recursive=True):  # noqa: PTH207
                yield LocalLocation(str(root / match))


def local_location(path: str | os.PathLike[str]) -> LocalLocation:
    """A path or `file:` URI on this machine, made absolute. Any other scheme is refused."""
    text = os.fspath(path)
    if not text:
        raise FeatBoostError("A path is empty. Name a file or a folder.")
    if (scheme := SCHEME.match(text)) and scheme[1].lower() != "file":
        raise FeatBoostError(
            f"{text} is not on the local disk, and only Spark can reach it. "
            "Start a Spark session first, or copy it to a local path."
        )
    text = _FILE_PREFIX.sub("", text) if scheme else text
    absolute = Path(os.path.expanduser(text)).absolute()  # noqa: PTH111  (accepts "~$a.xlsx")
    return LocalLocation(str(absolute.resolve() if ".." in absolute.parts else absolute))


def _walk_folder(folder: str, prefix: str, ancestors: frozenset[str]) -> Iterator[FileInfo]:
    real = os.path.realpath(folder)
    if real in ancestors:  # A symbolic link that leads back up.
        return
    for entry in list(os.scandir(folder)):
        if entry.is_dir():
            yield from _walk_folder(entry.path, f"{prefix}{entry.name}/", ancestors | {real})
        else:
            yield _local_info(entry.path, prefix + entry.name)


def _local_info(path: str, relative: str) -> FileInfo:
    try:
        status = Path(path).stat()
    except FileNotFoundError:  # A broken link is listed, so that its reader reports it.
        status = Path(path).lstat()
    return FileInfo(LocalLocation(path), relative, status.st_size, status.st_mtime)


def _expand_alternatives(pattern: str) -> list[str]:
    group = _ALTERNATIVES.search(pattern)
    if not group:
        return [pattern]
    before, after = pattern[: group.start()], pattern[group.end() :]
    return [
        expanded
        for choice in group[1].split(",")
        for expanded in _expand_alternatives(before + choice + after)
    ]
