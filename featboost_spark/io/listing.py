"""Which files an input stands for, and whether they are tables or documents."""

import hashlib
import re
from dataclasses import dataclass

from featboost_spark.errors import FeatBoostError
from featboost_spark.io import compression, managed_tables, streams
from featboost_spark.io.columns import listed
from featboost_spark.io.formats import has_table_mark
from featboost_spark.io.location import FileInfo, Location


def _ending(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{pattern}){compression.SUFFIX}$", re.IGNORECASE)


_TABLE = _ending(
    r"\.(?:csv|tsv|tab|jsonl?|ndjson|parquet|parq|pq|orc|arrow|xls[xmb]?)|"
    r"(?:^|/)(?:part-(?:[mr]-)?\d{5}(?:-[\w.-]+)?|000\d{3}_0)"  # As Hadoop, Spark and Hive write.
)
_PAGE = _ending(r"\.x?html?")
_SYSTEM = re.compile(r"(?:^|/)(?:\.|~\$|__MACOSX/|(?:thumbs\.db|desktop\.ini|icon\r)$)", re.I)
_JOB_FILE = re.compile(
    r"(?:^|/)(?:\.[^/]*\.crc$|_(?:SUCCESS|(?:common_)?metadata|(?:started|committed)_\d+)$|"
    r"_(?:temporary|spark_metadata|featboost_work|skipped)/|dataset_infos?\.json$)|_\$folder\$$"
)
# What Hugging Face's `save_to_disk` leaves beside the data.
_DATASET_FILE = re.compile(r"(?:^|/)(?:dataset_dict\.json|state\.json|cache-\w+\.arrow)$")
_ABOUT = re.compile(r"(?:readme|licen[cs]e)[^/]*$", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?\[{]")


@dataclass(frozen=True)
class Listing:
    """The files of the input that the user gave as `source`, and notes on those passed over."""

    source: str
    files: list[FileInfo]
    are_tables: bool
    notes: list[str]

    @property
    def fingerprint(self) -> str:
        """A hash of the files' paths, sizes and times."""
        facts = [
            (file.location.uri, file.relative, file.size, file.modified) for file in self.files
        ]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()


def list_input(location: Location, source: str) -> Listing | None:
    """The files of a file, folder or glob, or None if nothing is there. An empty one is refused."""
    with streams.reading(source):
        if not (matches := location.glob()):
            return None
        files = managed_tables.committed(_files(location, matches), matches, source)
        if matches == [location] and not location.is_dir():
            listing = Listing(source, files, not _PAGE.search(location.name), [])
        else:
            listing = _chosen(source, files)
    if not any(file.size for file in listing.files):
        raise empty_input(source)
    return listing


def empty_input(source: str) -> FeatBoostError:
    """The error for an input without documents."""
    return FeatBoostError(f"{source} is empty: it holds no documents. Check the path.")


def missing_input(source: str) -> FeatBoostError:
    """The error for an input that is not there."""
    return FeatBoostError(f"{source} does not exist. Check the path.")


def _chosen(source: str, everything: list[FileInfo]) -> Listing:
    present = [file for file in everything if not _JOB_FILE.search(file.relative)]
    if any(file.relative.endswith(".arrow") for file in present):
        present = [file for file in present if not _DATASET_FILE.search(file.relative)]
    visible = [file for file in present if not _SYSTEM.search(file.relative)]
    tables = [file for file in visible if _TABLE.search(file.relative)]
    others = [f for f in visible if not _TABLE.search(f.relative) and not _ABOUT.match(f.relative)]
    if len(others) > len(tables) and has_table_mark(next((f for f in others if f.size), others[0])):
        tables = sorted(tables + others, key=lambda file: file.relative)
        others = []
    has_folders = any("/" in file.relative for file in visible)
    outweigh = sum(file.size for file in tables) > sum(file.size for file in others)
    if len(tables) >= len(others) or (outweigh and not has_folders):
        notes = _passed_over(present, visible, "hidden") + _passed_over(visible, tables, "other")
        return Listing(source, tables, True, notes)
    # Beside class folders, a README or an index is about the documents and is not one of them.
    about = (f for f in visible if _ABOUT.match(f.relative) or _TABLE.search(f.relative))
    skipped = {file.relative for file in about if has_folders and "/" not in file.relative}
    chosen = [file for file in visible if file.relative not in skipped]
    notes = _passed_over(everything, visible, "hidden") + _passed_over(visible, chosen, "other")
    return Listing(source, chosen, False, notes)


def _files(location: Location, matches: list[Location]) -> list[FileInfo]:
    """The matches' files, named from the last folder before any wildcard."""
    if matches == [location]:
        files = location.files()
    else:
        root = location.parent
        while _WILDCARD.search(root.path) and not root.exists():
            root = root.parent
        prefix = root.path.removesuffix("/") + "/"
        found = {file.location.path: file for match in matches for file in match.files()}
        files = [found[path]._replace(relative=path.removeprefix(prefix)) for path in sorted(found)]
    # A name need not be UTF-8 on the disk, but it must be as an id.
    return [
        f._replace(relative=f.relative.encode(errors="backslashreplace").decode()) for f in files
    ]


def _passed_over(before: list[FileInfo], after: list[FileInfo], kind: str) -> list[str]:
    names = sorted({file.relative for file in before} - {file.relative for file in after})
    if not names:
        return []
    return [f"Passed over {len(names):,} {kind} file{'s' * (len(names) > 1)}: {listed(names, 5)}"]
