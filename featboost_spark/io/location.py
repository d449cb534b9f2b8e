"""What every file system offers."""

from __future__ import annotations

import errno
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple

from featboost_spark.errors import FeatBoostError

SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/")
TRANSFER_BYTES = 4 << 20  # py4j holds several copies of each transfer on the JVM's heap.
# The JVM has no error numbers. The last is HDFS's word.
_FULL = re.compile(
    r"No space left on device|not enough space on the disk|Disk quota exceeded|"
    r"QuotaExceededException"
)


class FileInfo(NamedTuple):
    """A file as it was when its folder was listed."""

    location: Location
    relative: str  # Below the listed folder, joined by "/".
    size: int
    modified: float  # Seconds since the epoch.


@dataclass(frozen=True)
class Location(ABC):
    """An absolute path, joined by "/" on every system. Failures are `OSError`s."""

    path: str
    is_local: ClassVar[bool] = False

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> Location:
        return replace(self, path=f"{self.path.removesuffix('/')}/{name}") if name else self

    @property
    def uri(self) -> str:
        """The path with its scheme: it names the same file under any default file system."""
        return f"file:///{self.path.removeprefix('/')}" if self.is_local else self.path

    @property
    def name(self) -> str:
        """The last part of the path."""
        return self.path.rpartition("/")[2]

    @property
    @abstractmethod
    def parent(self) -> Location:
        """The folder above. The root is its own parent."""

    @property
    def parents(self) -> list[Location]:
        """All the folders above, nearest first."""
        parent = self.parent
        return [] if parent == self else [parent, *parent.parents]

    @abstractmethod
    def resolved(self) -> Location:
        """The same place without symbolic links or mount points. It need not exist."""

    @abstractmethod
    def exists(self) -> bool:
        """Whether a file, a folder or a link is here."""

    @abstractmethod
    def is_dir(self) -> bool:
        """Whether a folder is here."""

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
    def read_bytes(self, start: int = 0, length: int | None = None) -> bytes:
        """The file's bytes from `start`: all of them, or at most `length`."""

    def write_bytes(self, data: bytes) -> None:
        """Create or replace the file, making its parents."""
        self.write_chunks([data])

    def write_chunks(self, chunks: Iterable[bytes], overwrite: bool = True) -> None:
        """As `write_bytes`, for content that need not fit in memory."""
        with self._errors():
            file = self._create(overwrite)
        try:
            for chunk in chunks:  # An error in making a chunk is not this file system's.
                with self._errors():
                    for at in range(0, len(chunk), TRANSFER_BYTES):
                        file.write(chunk[at : at + TRANSFER_BYTES])
        finally:
            with self._errors():
                file.close()

    def create(self, data: bytes) -> bool:
        """Write the file only if it does not exist, and say whether this call made it."""
        try:
            self.write_chunks([data], overwrite=False)
        except FileExistsError:
            return False
        return True

    @abstractmethod
    def delete(self) -> None:
        """Remove a file or a whole folder, if it is there."""

    @abstractmethod
    def delete_if_empty(self) -> None:
        """Remove a folder unless something is in it."""

    @abstractmethod
    def move_to(self, other: Location) -> None:
        """Rename within one file system, replacing `other`. Object stores do it file by file."""

    def _errors(self) -> AbstractContextManager[None]:
        return naming_a_full_disk(self)

    @abstractmethod
    def _create(self, overwrite: bool) -> Any:
        """A new file with `write` and `close`."""

    @abstractmethod
    def _walk(self) -> Iterator[FileInfo]: ...

    @abstractmethod
    def _matches(self) -> Iterator[Location]: ...


@contextmanager
def naming_a_full_disk(target: Location) -> Iterator[None]:
    """Turn a lack of space into an error that names `target`. Wrap only writes to it."""
    try:
        yield
    except Exception as error:
        is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        if not (is_full or _FULL.search(str(error))):
            raise
        folder = re.sub(r"/_featboost_work(/.*)?$|/\.[^/]*$", "", target.path)
        raise FeatBoostError(
            f"The output is full: there is no space or quota left in {folder}. "
            "Free some there, or choose another --out."
        ) from None
