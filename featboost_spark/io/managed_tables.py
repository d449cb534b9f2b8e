"""Folders in which a log, and not the files that are present, says what the table holds."""

import json
import re
from contextlib import suppress

from featboost_spark.errors import FeatBoostError
from featboost_spark.io.location import FileInfo, Location

_VERSIONED = re.compile(r"(?:^|/)(?:_delta_log/|\.hoodie/|metadata/[^/]*\.metadata\.json$)")
_SINK = "_spark_metadata"
_WRITTEN_BY_A_JOB = re.compile(r"(?:^|/)part-[^/]*$|\.(?:parquet|orc)$")


def committed(files: list[FileInfo], matches: list[Location], source: str) -> list[FileInfo]:
    """The files of an input's `matches`, without those that a streaming sink has not committed.

    Anything in a Delta, Iceberg or Hudi table is refused.
    """
    above = (
        _folders_above(matches) if any(_WRITTEN_BY_A_JOB.search(f.relative) for f in files) else []
    )
    if any(_VERSIONED.search(file.relative) for file in files) or any(map(_is_versioned, above)):
        raise FeatBoostError(
            f"{source} holds or lies in a Delta, Iceberg or Hudi table, whose files include "
            "deleted rows. Give the table, or a view of part of it, as table:NAME."
        )
    logs = {f.location.parent for f in files if f"/{_SINK}/" in f"/{f.relative}"}
    for log in logs | {folder / _SINK for folder in above if _exists(folder / _SINK)}:
        inside, names = f"{log.parent}/", _logged_names(log)
        files = [
            file
            for file in files
            if file.location.name in names or not file.location.path.startswith(inside)
        ]
    return files


def _folders_above(matches: list[Location]) -> list[Location]:
    """Those that could be a table's own: a name such as `day=1` is a partition's."""
    one_in_each = {match.path.rpartition("/")[0]: match for match in matches}.values()
    folders = {folder for match in one_in_each for folder in match.parents}
    return [folder for folder in folders if "=" not in folder.name]


def _exists(location: Location) -> bool:
    with suppress(OSError):  # A user may have no access above the input.
        return location.exists()
    return False


def _is_versioned(folder: Location) -> bool:
    if _exists(folder / "_delta_log") or _exists(folder / ".hoodie"):
        return True
    is_like_iceberg = _exists(folder / "metadata") and _exists(folder / "data")
    return is_like_iceberg and bool((folder / "metadata/*.metadata.json").glob())


def _logged_names(log: Location) -> set[str]:
    """The data files in a sink's log: its last compacted batch, and the batches after that."""
    batches = {
        int(number): file
        for file in log.children()
        if (number := file.name.removesuffix(".compact")).isdecimal()
    }
    first = max((n for n, file in batches.items() if file.name.endswith(".compact")), default=0)
    lines = (
        line
        for number, file in batches.items()
        if number >= first
        for line in file.read_bytes().splitlines()[1:]  # The first line is the version.
    )
    try:
        return {json.loads(line)["path"].rpartition("/")[2] for line in lines}
    except (ValueError, KeyError):
        raise OSError(f"the log in {log} is damaged") from None
