"""Locations on HDFS, object stores and every other file system that Spark is set up for."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from featboost_spark.engine import private
from featboost_spark.engine.in_process import InProcessContext
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.local_disk import local_location
from featboost_spark.io.location import (
    SCHEME,
    TRANSFER_BYTES,
    FileInfo,
    Location,
    naming_a_full_disk,
)

_JAVA_ERRORS = {
    "FileNotFoundException": FileNotFoundError,
    "FileAlreadyExistsException": FileExistsError,
    "AlreadyBeingCreatedException": FileExistsError,
    "AccessControlException": PermissionError,
    "AccessDeniedException": PermissionError,
}


def locate(path: str | os.PathLike[str], context: Any = None) -> Location:
    """Resolve a path as Spark does: one without a scheme is on the default file system.

    Without a SparkContext, only the local disk can be reached.
    """
    text = os.fspath(path)
    if context is None or isinstance(context, InProcessContext) or not text:
        return local_location(text)
    default = private.hadoop_configuration(context).get("fs.defaultFS", "file:")
    if (text if SCHEME.match(text) else default).lower().startswith("file:"):
        return local_location(text)
    return HadoopLocation.qualified(text, context)


@contextmanager
def _as_os_error(path: str) -> Iterator[None]:
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        cause = str(getattr(error, "java_exception", error)).partition("\n")[0]
        if "Relative path in absolute URI" in cause:
            raise FeatBoostError(
                f"Hadoop cannot handle the ':' in a file name at {path} ({cause}). "
                "Rename the file, or give a local path."
            ) from None
        kind = next((kind for name, kind in _JAVA_ERRORS.items() if name in cause), OSError)
        raise kind(f"{path}: {cause}") from None


@dataclass(frozen=True)
class HadoopLocation(Location):
    """A path behind Hadoop's FileSystem API. Only the driver can use it."""

    _system: Any = field(default=None, compare=False, repr=False)
    _path_class: Any = field(default=None, compare=False, repr=False)
    _read_exactly: Any = field(default=None, compare=False, repr=False)

    @classmethod
    def qualified(cls, text: str, context: Any) -> HadoopLocation:
        """The location that Spark takes `text` for. Its file system must have a connector."""
        apache = private.jvm(context).org.apache
        path_class = apache.hadoop.fs.Path
        # Spark ships Commons IO. Java 8's own streams cannot return an array to Python.
        read = apache.commons.io.IOUtils.toByteArray
        try:
            with _as_os_error(text):
                path = path_class(text) if SCHEME.match(text) else path_class(None, None, text)
                system = path.getFileSystem(private.hadoop_configuration(context))
                return cls(system.makeQualified(path).toString(), system, path_class, read)
        except OSError as error:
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
        return local_location(target.path).resolved() if target.path.startswith("file:") else target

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
        if start >= end:  # A file system may refuse to seek to the end of a file.
            return b""
        with _as_os_error(self.path), closing(self._call("open")) as stream:
            stream.seek(start)
            sizes = (min(TRANSFER_BYTES, end - at) for at in range(start, end, TRANSFER_BYTES))
            return b"".join(self._read_exactly(stream, size) for size in sizes)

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

    @contextmanager
    def _errors(self) -> Iterator[None]:
        with naming_a_full_disk(self), _as_os_error(self.path):
            yield

    def _create(self, overwrite: bool) -> Any:
        return self._call("create", overwrite)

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
