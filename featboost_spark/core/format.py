"""Fitted steps as JSON, npz and Parquet. Loading one runs no code from the files."""

import dataclasses
import io
import json
import zlib
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from featboost_spark.core.migrations import migrated
from featboost_spark.core.settings import Settings
from featboost_spark.core.tags import CLASS_BY_TAG, TAG_BY_CLASS
from featboost_spark.errors import FeatBoostError
from featboost_spark.version import __version__

FORMAT_VERSION = 3
MANIFEST = "model.json"


class Folder(Protocol):
    """What saving needs of a path, on any file system."""

    @property
    def path(self) -> str:
        """The path, for messages."""

    def __truediv__(self, name: str) -> "Folder": ...
    def read_bytes(self) -> bytes:
        """The file's content."""

    def write_bytes(self, data: bytes) -> None:
        """Create or replace the file."""


def save_value(value: Any, folder: Folder) -> None:
    """Write steps, or any JSON value that holds them. The manifest comes last."""
    checksums: dict[str, int] = {}

    def store(data: bytes, suffix: str) -> str:
        name = f"part-{len(checksums):03}.{suffix}"
        (folder / name).write_bytes(data)
        checksums[name] = zlib.crc32(data)
        return name

    body = {"content": _encode(value, store), "files": checksums}
    header = {"format_version": FORMAT_VERSION, "written_by": __version__}
    manifest = header | {"checksum": _checksum(body)} | body
    (folder / MANIFEST).write_bytes(json.dumps(manifest, indent=1).encode())


def load_value(folder: Folder) -> Any:
    """What `save_value` wrote, in this release or an earlier one. Its classes must be imported."""

    def fetch(name: str) -> bytes:
        data = (folder / name).read_bytes()
        if zlib.crc32(data) != manifest["files"][name]:
            raise ValueError(f"{name} has changed")
        return data

    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format_version"] <= FORMAT_VERSION:
            if (
                _checksum({key: manifest[key] for key in ("content", "files")})
                != manifest["checksum"]
            ):
                raise ValueError(f"{MANIFEST} has changed")
            return _decode(migrated(manifest["content"], manifest["format_version"]), fetch)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(folder.path, error) from error
    raise FeatBoostError(
        f"The model in {folder.path} has format version {manifest['format_version']}, newer than "
        f"this FeatBoost's ({FORMAT_VERSION}). Upgrade FeatBoost."
    )


def damaged(where: str, cause: object) -> FeatBoostError:
    """The error for a model that cannot be read."""
    return FeatBoostError(f"The model in {where} is damaged ({cause}). Restore it or run again.")


def _checksum(body: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(body).encode())


def _encode(value: Any, store: Any) -> Any:
    buffer = io.BytesIO()
    match value:
        case _ if type(value) in TAG_BY_CLASS:
            if isinstance(value, Settings):
                names = list(type(value).model_fields)
            else:
                names = [field.name for field in dataclasses.fields(value)]
            fields = {name: _encode(getattr(value, name), store) for name in names}
            return {"$": TAG_BY_CLASS[type(value)]} | fields
        case np.ndarray() | bytes():
            raw = isinstance(value, bytes)
            values = np.frombuffer(value, np.uint8) if raw else value
            np.savez(buffer, values=values)
            return {"$": "bytes" if raw else "array", "file": store(buffer.getvalue(), "npz")}
        case sparse.csr_matrix():
            sparse.save_npz(buffer, value, compressed=False)
            return {"$": "sparse", "file": store(buffer.getvalue(), "npz")}
        case pa.Table() | pa.Array():
            whole = isinstance(value, pa.Table)
            pq.write_table(value if whole else pa.table({"values": value}), buffer)
            return {
                "$": "table" if whole else "column",
                "file": store(buffer.getvalue(), "parquet"),
            }
        case dict():
            return {"$": "dict", "items": {key: _encode(v, store) for key, v in value.items()}}
        case tuple():
            return {"$": "tuple", "items": _encode(list(value), store)}
        case list():
            return [_encode(item, store) for item in value]
        case np.generic():
            return value.item()
    return value


def _decode(value: Any, fetch: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item, fetch) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value["$"]
    match kind:
        case "dict":
            return {key: _decode(item, fetch) for key, item in value["items"].items()}
        case "tuple":
            return tuple(_decode(value["items"], fetch))
        case "array" | "bytes":
            values = np.load(io.BytesIO(fetch(value["file"])), allow_pickle=False)["values"]
            return values.tobytes() if kind == "bytes" else values
        case "sparse":
            return sparse.load_npz(io.BytesIO(fetch(value["file"])))
        case "table" | "column":
            table = pq.ParquetFile(pa.BufferReader(fetch(value["file"]))).read()
            return table if kind == "table" else table.column(0).combine_chunks()
    fields = {name: _decode(item, fetch) for name, item in value.items() if name != "$"}
    return CLASS_BY_TAG[kind](**fields)
