"""What every file system offers."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import ClassVar, NamedTuple

SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/")


class FileInfo(NamedTuple):
    location: Location
    relative: str  # Below the listed folder, joined by "/".
    size: int
    modified: float  # Seconds since the epoch.


@dataclass(frozen=True)
class Location(ABC):
    """An absolute path. Failures are `OSError`s on every file system."""

    path: str
    is_local: ClassVar[bool] = False

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> Location:
        return replace(self, path=f"{self.path.removesuffix('/')}/{name}") if name else self

    @property
    def uri(self) -> str:
        """The path with its scheme: it names the same file under any default file system."""
        return f"file://{self.path}" if self.is_local else self.path

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    @abstractmethod
    def parent(self) -> Location: ...

    @abstractmethod
    def resolved(self) -> Location:
        """The same place without symbolic links or mount points. It need not exist."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def is_dir(self) -> bool: ...

    @abstractmethod
    def children(self) -> list[Location]:
        """A folder's entries, sorted. Anything but a folder has none."""

    def files(self) -> list[FileInfo]:
        """Every file at any depth, hidden ones too, sorted. A file lists itself by its name."""
        return sorted(self._walk(), key=attrgetter("relative")) if self.exists() else []

    def glob(self) -> list[Location]:
        """The sorted matches of `*`, `?`, `[a-z]` and `{a,b}`. A path that exists is itself."""
        return [self] if self.exists() else sorted(set(self._matches()), key=str)

    @abstractmethod
    def read_bytes(self, start: int = 0, length: int | None = None) -> bytes: ...

    def write_bytes(self, data: bytes) -> None:
        """Create or replace the file, making its parents."""
        self.write_chunks([data])

    @abstractmethod
    def write_chunks(self, chunks: Iterable[bytes]) -> None:
        """As `write_bytes`, for content that need not fit in memory."""

    @abstractmethod
    def create(self, data: bytes) -> bool:
        """Write the file only if it does not exist, and say whether this call made it."""

    @abstractmethod
    def delete(self) -> None:
        """Remove a file or a whole folder, if it is there."""

    @abstractmethod
    def delete_if_empty(self) -> None:
        """Remove a folder unless something is in it."""

    @abstractmethod
    def move_to(self, other: Location) -> None:
        """Rename within one file system, replacing `other`. Object stores do it file by file."""

    @abstractmethod
    def _walk(self) -> Iterator[FileInfo]: ...

    @abstractmethod
    def _matches(self) -> Iterator[Location]: ...
