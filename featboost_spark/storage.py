"""Files and folders, on the local disk or on any file system that Hadoop reaches."""

from __future__ import annotations

import glob
import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from featboost_spark.errors import FeatBoostError

if TYPE_CHECKING:
    from pyspark import SparkContext

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/")
_FILE_PREFIX = re.compile(r"^file:(//(localhost)?(?=/))?", re.IGNORECASE)
_ALTERNATIVES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_TRANSFER_BYTES = 4 << 20  # py4j holds several copies of each transfer on the JVM's heap.
_JAVA_ERRORS = {
    "FileNotFoundException": FileNotFoundError,
    "FileAlreadyExistsException": FileExistsError,
    "AlreadyBeingCreatedException": FileExistsError,
    "AccessControlException": PermissionError,
}


class FileInfo(NamedTuple):
    location: Location
    relative: str  # Below the listed folder, joined by "/".
    size: int
    modified: float  # Seconds since the epoch.


@dataclass(frozen=True)
class Location(ABC):
    """An absolute path. Failures are `OSError`s on every file system."""

    path: str

    @staticmethod
    def of(
        path: str | os.PathLike[str] | Location, context: SparkContext | None = None
    ) -> Location:
        """Resolve a path as Spark does: one without a scheme is on the default file system."""
        if isinstance(path, Location):
            return path
        text = os.fspath(path)
        if not text:
            raise FeatBoostError("A path is empty. Name a file or a folder.")
        scheme = _SCHEME.match(text)
        if scheme and scheme[1].lower() == "file":
            return LocalLocation.absolute(_FILE_PREFIX.sub("", text))
        if not scheme and (context is None or _default_is_local(context)):
            return LocalLocation.absolute(text)
        if context is None:
            raise FeatBoostError(
                f"{text} is not on the local disk, and only Spark can reach it. "
                "Start a Spark session first, or copy it to a local path."
            )
        return HadoopLocation.qualified(text, context)

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> Location:
        return replace(self, path=f"{self.path.removesuffix('/')}/{name}") if name else self

    @property
    def is_local(self) -> bool:
        return isinstance(self, LocalLocation)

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

    @abstractmethod
    def write_bytes(self, data: bytes) -> None:
        """Create or replace the file, making its parents."""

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


class LocalLocation(Location):
    """A path on this machine. It needs no JVM and can be sent to tasks."""

    @classmethod
    def absolute(cls, text: str) -> LocalLocation:
        path = Path(os.path.expanduser(text)).absolute()  # noqa: PTH111  (accepts "~$a.xlsx")
        return cls(str(path.resolve() if ".." in path.parts else path))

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

    def write_bytes(self, data: bytes) -> None:
        self.prepared().write_bytes(data)

    def create(self, data: bytes) -> bool:
        path = self.prepared()
        try:
            with path.open("xb") as file:
                file.write(data)
        except FileExistsError:
            return False
        return True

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
        Path(self.path).replace(LocalLocation(other.path).prepared())

    def prepared(self) -> Path:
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


def _default_is_local(context: Any) -> bool:
    return context._jsc.hadoopConfiguration().get("fs.defaultFS", "file:").startswith("file:")


@contextmanager
def _as_os_error(path: str) -> Iterator[None]:
    from py4j.protocol import Py4JJavaError

    try:
        yield
    except Py4JJavaError as error:
        cause = error.java_exception.toString().splitlines()[0]
        kind = next((kind for name, kind in _JAVA_ERRORS.items() if name in cause), OSError)
        raise kind(f"{path}: {cause}") from None


@dataclass(frozen=True)
class HadoopLocation(Location):
    """A path behind Hadoop's FileSystem API. Only the driver can use it."""

    _system: Any = field(compare=False, repr=False)
    _path_class: Any = field(compare=False, repr=False)

    @classmethod
    def qualified(cls, text: str, context: Any) -> HadoopLocation:
        path_class = context._jvm.org.apache.hadoop.fs.Path
        try:
            with _as_os_error(text):
                path = path_class(text) if _SCHEME.match(text) else path_class(None, None, text)
                system = path.getFileSystem(context._jsc.hadoopConfiguration())
                return cls(system.makeQualified(path).toString(), system, path_class)
        except Exception as error:
            raise FeatBoostError(
                f"Spark cannot reach {error}. Check the path and its file system's connector."
            ) from None

    @property
    def parent(self) -> Location:
        return self._at(self._java.getParent() or self._java)

    def resolved(self) -> Location:
        if not self.exists():
            return self if self.parent == self else self.parent.resolved() / self.name
        target = self._at(self._call("resolvePath"))
        return Location.of(target.path).resolved() if target.path.startswith("file:") else target

    def exists(self) -> bool:
        return self._call("exists")

    def is_dir(self) -> bool:
        return self._call("isDirectory")

    def children(self) -> list[Location]:
        statuses = self._call("listStatus") if self.is_dir() else []
        return sorted((self / status.getPath().getName() for status in statuses), key=str)

    def read_bytes(self, start: int = 0, length: int | None = None) -> bytes:
        size = self._call("getFileStatus").getLen()
        end = size if length is None else min(size, start + length)
        with _as_os_error(self.path), closing(self._call("open")) as stream:
            stream.seek(min(start, size))
            offsets = range(start, end, _TRANSFER_BYTES)
            return b"".join(stream.readNBytes(min(_TRANSFER_BYTES, end - at)) for at in offsets)

    def write_bytes(self, data: bytes) -> None:
        self._write(data, overwrite=True)

    def create(self, data: bytes) -> bool:
        try:
            self._write(data, overwrite=False)
        except FileExistsError:
            return False
        return True

    def delete(self) -> None:
        if not self._call("delete", True) and self.exists():
            raise OSError(f"{self} could not be deleted")

    def delete_if_empty(self) -> None:
        with suppress(OSError):
            self._call("delete", False)

    def move_to(self, other: Location) -> None:
        if not self.exists():
            raise FileNotFoundError(self.path)
        other.delete()  # Hadoop would move into an existing folder.
        target = self._path_class(other.uri)
        replace(self, path=other.parent.uri)._call("mkdirs")
        if not self._call("rename", target):
            raise OSError(f"{self} could not be moved to {other}")

    @property
    def _java(self) -> Any:
        return self._path_class(self.path)

    def _at(self, java_path: Any) -> HadoopLocation:
        return replace(self, path=java_path.toString())

    def _call(self, method: str, *arguments: Any) -> Any:
        with _as_os_error(self.path):
            return getattr(self._system, method)(self._java, *arguments)

    def _write(self, data: bytes, overwrite: bool) -> None:
        with _as_os_error(self.path), closing(self._call("create", overwrite)) as stream:
            for at in range(0, len(data), _TRANSFER_BYTES):
                stream.write(data[at : at + _TRANSFER_BYTES])

    def _walk(self) -> Iterator[FileInfo]:
        prefix = ((self if self.is_dir() else self.parent) / "*").path[:-1]
        listing = self._call("listFiles", True)
        with _as_os_error(self.path):
            while listing.hasNext():
                status = listing.next()
                file = self._at(status.getPath())
                modified = status.getModificationTime() / 1000
                yield FileInfo(file, file.path.removeprefix(prefix), status.getLen(), modified)

    def _matches(self) -> Iterator[Location]:
        return (self._at(status.getPath()) for status in self._call("globStatus") or [])
