"""Spark Connect, which has DataFrames but no RDDs, broadcasts or Hadoop file systems."""

import json
import os
import pickle
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, NoReturn, TypeVar

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from featboost_spark.core.format import MANIFEST
from featboost_spark.engine import private
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.local_disk import local_location
from featboost_spark.io.location import SCHEME, Location
from featboost_spark.io.results.model_folder import MODEL

T = TypeVar("T")


def refuse(work: str) -> NoReturn:
    """Raise the error which says that `work`, such as "Fitting", needs a classic session."""
    raise FeatBoostError(
        f"{work} needs a classic Spark session, which Spark Connect is not. Use spark-submit, "
        "a master without SPARK_REMOTE, or dedicated compute on Databricks."
    )


def is_connect(value: object) -> bool:
    """Whether this session or DataFrame belongs to Spark Connect."""
    return ".connect." in type(value).__module__


def connect_session(given: object = None) -> Any:
    """The Connect session that is given, or else that the process uses. None for classic Spark."""
    if given is not None:
        return given if is_connect(given) else None
    if private.in_connect_mode():
        return SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()
    return None


class Embedded(Generic[T]):
    """A value that travels inside a query, in place of a broadcast. Tasks read `value`."""

    def __init__(self, value: T) -> None:
        self._pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)

    @property
    def value(self) -> T:
        """The value. A worker unpickles it once, however many tasks or micro-batches follow."""
        return _unpickled(self._pickled)


@lru_cache(maxsize=4)
def _unpickled(data: bytes) -> Any:
    return pickle.loads(data)


class NoCluster:
    """Stands in for a `Cluster` while a model loads, and refuses a model that needs one."""

    def __getattr__(self, name: str) -> NoReturn:
        refuse("A model with a candidate pool")


@contextmanager
def local_model(session: SparkSession, path: str) -> Iterator[Location]:
    """A local folder with the model that lies in `path`, or in its `data` or `model` folder.

    That is `path` itself if the client has it, and otherwise a temporary copy from the server.
    """
    if _is_on_client(path):
        yield local_location(path)
        return
    for source in (path, f"{path}/data", f"{path}/{MODEL}"):
        if MANIFEST in (files := _server_files(session, source, [MANIFEST, "part-???.*"])):
            break
    else:
        raise FeatBoostError(f"Neither this machine nor the Spark server has a model in {path}.")
    with tempfile.TemporaryDirectory() as copy:
        for name, content in files.items():
            Path(copy, name).write_bytes(content)
        try:
            yield local_location(copy)
        except FeatBoostError as error:
            raise FeatBoostError(str(error).replace(copy, source)) from None


def read_metadata(session: SparkSession, path: str) -> dict[str, Any]:
    """The class, uid and Params that pyspark.ml saved in `path`, on the client or the server."""
    if _is_on_client(path):
        parts = [part.read_bytes() for part in Path(path, "metadata").glob("part-*")]
    else:
        parts = list(_server_files(session, f"{path}/metadata", ["part-*"]).values())
    if not parts:
        raise FeatBoostError(f"{path} holds no saved model. For a run's folder, use from_run.")
    return json.loads(b"".join(parts))


def _is_on_client(path: str) -> bool:
    return not SCHEME.match(path) and os.access(path, os.R_OK)


def _server_files(session: SparkSession, folder: str, patterns: Sequence[str]) -> dict[str, bytes]:
    literal = re.sub(r"([\\*?\[\]{}])", r"\\\1", folder)
    glob = f"{literal}/{{{','.join(patterns)}}}"
    try:
        rows = session.read.format("binaryFile").load(glob).select("path", "content").collect()
    except AnalysisException as error:
        if "PATH_NOT_FOUND" in str(error):
            return {}
        raise
    return {row.path.rpartition("/")[2]: bytes(row.content) for row in rows}
