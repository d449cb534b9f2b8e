"""The bytes of files on a Hadoop file system, fetched by the executors' JVMs."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.reading import frame_records
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.location import FileInfo

BLOCK_BYTES = 32_000_000
THROUGH_THE_DRIVER_BYTES = 16_000_000
_PATHS_A_CALL = 200  # Spark copies the whole list of paths for each file in it.
_HIDDEN = re.compile(r"/[_.][^/]*$|/[^/]*:[^/]*$")  # Spark's readers pass over these names.


class BlockId(NamedTuple):
    """A file's number, and a place in it. Sorted ids are in the order of the content."""

    file: int
    split: int = 0
    number: int = 0

    @property
    def is_first(self) -> bool:
        """Whether the block starts its file."""
        return not (self.split or self.number)


Blocks = Dataset[tuple[BlockId, bytes]]


def is_hidden(file: FileInfo) -> bool:
    """Whether Spark's readers would pass over the file."""
    return _HIDDEN.search(file.location.path) is not None


def literal_path(file: FileInfo) -> str:
    """The path as a pattern that matches nothing else."""
    return re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", file.location.path)


def whole_files(cluster: Cluster, files: Mapping[int, FileInfo], count: int) -> Blocks:
    """Each numbered file as one block of its stored bytes, in about `count` partitions."""
    context = cluster.context
    by_driver = {index: file for index, file in files.items() if is_hidden(file) or not file.size}
    if sum(file.size for file in by_driver.values()) > THROUGH_THE_DRIVER_BYTES:
        largest = max(by_driver.values(), key=lambda file: file.size).location
        raise FeatBoostError(
            f"Spark cannot read files such as {largest}, whose names begin with _ or . or hold a "
            f"colon, and these are over {THROUGH_THE_DRIVER_BYTES // 10**6} MB. Rename them."
        )
    parts = []
    if others := {index: file for index, file in files.items() if index not in by_driver}:
        numbers = cluster.share({file.location.path: index for index, file in others.items()})
        # Hadoop takes a comma for the end of a path, except within braces.
        paths = [literal_path(file).replace(",", r"{\,}") for file in others.values()]
        lists = [paths[at : at + _PATHS_A_CALL] for at in range(0, len(paths), _PATHS_A_CALL)]
        each = math.ceil(count / len(lists))
        fetched = context.union([context.binaryFiles(",".join(some), each) for some in lists])
        parts.append(fetched.coalesce(count).map(lambda f: (BlockId(numbers.value[f[0]]), f[1])))
    if by_driver:
        read = [
            (BlockId(i), f.location.read_bytes() if f.size else b"") for i, f in by_driver.items()
        ]
        parts.append(context.parallelize(read, min(count, len(read))))
    return Dataset(cluster, context.union(parts or [context.emptyRDD()]))


def line_blocks(cluster: Cluster, files: Mapping[int, FileInfo]) -> Blocks:
    """The numbered files' content, decompressed by Spark, in blocks of whole lines."""
    from pyspark.sql.functions import col

    paths = [literal_path(file) for file in files.values()]
    reader = frame_records.session_of(cluster).read
    lines = reader.text(paths, lineSep="\n", recursiveFileLookup=True)
    # Read as binary, a line keeps its bytes whatever their encoding.
    runs = frame_records.placed_rows(cluster, lines, *file_places(), col("value").cast("binary"))
    numbers = cluster.share({file.location.path: index for index, file in files.items()})
    size = BLOCK_BYTES
    return runs.map_partitions(lambda _, some: _blocks(numbers.value, size, some))


def file_places() -> tuple[Any, Any]:
    """Columns of the URI of each row's file, and of where in it Spark's split starts."""
    from pyspark.sql.functions import col

    return col("_metadata.file_path"), col("_metadata.file_block_start")


def _blocks(
    numbers: Mapping[str, int], size: int, runs: Iterable[tuple[tuple[str, int], pa.Table]]
) -> Iterator[tuple[BlockId, bytes]]:
    block, held = BlockId(-1), bytearray()
    for (uri, split), lines in runs:
        place = BlockId(numbers[unquote(uri)], split)
        goes_on = place[:2] == block[:2]
        if not goes_on or len(held) >= size:
            if held:
                yield block, bytes(held)
            block, held = place._replace(number=block.number + 1 if goes_on else 0), bytearray()
        held += b"\n".join([*lines.column(0).to_pylist(), b""])
    if held:
        yield block, bytes(held)
