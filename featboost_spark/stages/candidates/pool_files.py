"""The candidate pool of a saved model, as read back from its Parquet parts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from featboost_spark.core.block import HASH, Block
from featboost_spark.core.format import damaged
from featboost_spark.core.hashing import bucket
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.location import Location
from featboost_spark.stages.candidates.shard import Shard, from_table
from featboost_spark.stages.candidates.steps import Filling

POOL = "pool"
MAX_LOCAL_POOL_VALUES = 100_000_000


def pool_parts(folder: Location) -> list[Location]:
    """The Parquet files of the pool under `folder`."""
    return [part for part in (folder / POOL).children() if part.name.startswith("part-")]


def read_part(data: bytes, step: Filling, where: str) -> Iterator[tuple[int, Block]]:
    """A part's documents, by shard."""
    try:
        table = pq.ParquetFile(pa.BufferReader(data)).read()
        documents = from_table(table)
    except (OSError, ValueError, KeyError, pa.ArrowException) as error:
        raise damaged(where, "a part of its pool is unreadable") from error
    return documents.split(bucket(documents[HASH], step.shards))


def require_whole(step: Filling, checksums: dict[str, int], where: str) -> None:
    """Refuse a pool whose shards are not those that the step was fitted with."""
    if checksums != step.checksums:
        raise damaged(where, "its pool has changed")


def require_local_size(step: Filling) -> None:
    """Refuse a pool that is too large for one process."""
    if step.pool_values > MAX_LOCAL_POOL_VALUES:
        raise FeatBoostError(
            f"This model's candidate pool has {step.pool_values:,} values, and without Spark the "
            f"limit is {MAX_LOCAL_POOL_VALUES:,}. Use `featboost transform` or `featboost predict`."
        )


def load_local_pool(step: Filling, folder: Location) -> Sequence[Shard]:
    """The whole pool's shards, read without Spark."""
    require_local_size(step)
    parts = defaultdict(list)
    for part in pool_parts(folder):
        for number, documents in read_part(part.read_bytes(), step, folder.path):
            parts[number].append(documents)
    shards = [
        Shard.of(number, step.shards, parts[number], step.settings) for number in sorted(parts)
    ]
    require_whole(step, {str(shard.number): shard.checksum() for shard in shards}, folder.path)
    return shards
