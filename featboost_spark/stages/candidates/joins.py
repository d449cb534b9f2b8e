"""The candidate pool as distributed shards, and the joins of blocks with it."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from featboost_spark.core.block import HASH, KEY, Block
from featboost_spark.core.step import Link
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.parquet import write_tables
from featboost_spark.engine.reading.remote_files import file_contents
from featboost_spark.io.location import Location
from featboost_spark.stages.candidates.pool_files import POOL, pool_parts, read_part, require_whole
from featboost_spark.stages.candidates.settings import CandidateSettings
from featboost_spark.stages.candidates.shard import ROWS, Shard, searchable
from featboost_spark.stages.candidates.similarity import Ranking, merge_rankings
from featboost_spark.stages.candidates.steps import (
    Filling,
    compare_rankings,
    no_candidates,
    wanted_places,
)


def build_shards(
    parts: Dataset[tuple[int, Block]], shards: int, settings: CandidateSettings
) -> Dataset[Shard]:
    """From (shard number, documents) pairs: one cached shard in each partition."""

    def build(group: tuple[int, list[Block]]) -> Shard:
        shard = Shard.of(group[0], shards, group[1], settings)
        if settings.search == "pruned":
            _ = shard.pruned_index  # Built once, and cached with the shard.
        return shard

    return parts.group(shards).map(build).cache()


def checksums_of(pool: Dataset[Shard]) -> dict[str, int]:
    """Each shard's checksum, by its number as a string."""
    return dict(pool.map(lambda shard: (str(shard.number), shard.checksum())).collect())


def save_pool(pool: Dataset[Shard], folder: Location) -> None:
    """Write the shards as Parquet parts under `folder`."""
    tables = pool.map(lambda shard: (POOL, f"{shard.number:05}", shard.to_table()))
    for schema in tables.map(lambda part: part[2].schema).take(1):
        write_tables(tables, {POOL: schema}, folder)


def load_pool(step: Filling, folder: Location, cluster: Cluster) -> Dataset[Shard]:
    """The cached shards that `save_pool` wrote. A changed pool is refused."""
    contents, where = file_contents(cluster, folder / POOL, pool_parts(folder)), folder.path
    documents = contents.flat_map(lambda data: read_part(data, step, where))
    pool = build_shards(documents, step.shards, step.settings)
    require_whole(step, checksums_of(pool), where)
    return pool


def queries_of(block: Block, column: str) -> Block:
    """What a search needs of a block: HASH, any KEY, and the column as ROWS."""
    known = [name for name in (HASH, KEY) if name in block.columns]
    return block.select(*known).with_columns({ROWS: searchable(block[column])})


def fill_by_joins(pool: Dataset[Shard], link: Link, data: Blocks) -> Blocks:
    """Every block meets every shard for its candidates, then fetches them from their shards."""
    step: Any = link.step
    column, _, *own = link.inputs
    homes = data.dataset.partitions

    def search(pair: tuple[Shard, list[Block]]) -> Iterator[tuple[int, Ranking]]:
        return ((queries.number, pair[0].search(queries)) for queries in pair[1])

    def request(ranked: tuple[int, Ranking]) -> Iterator[tuple[int, tuple[int, np.ndarray]]]:
        return ((shard, (ranked[0], places)) for shard, places in wanted_places(ranked[1]))

    def answer(joined: tuple[int, list[Any], list[Shard]]) -> Iterator[tuple[int, Block]]:
        _, requests, [shard] = joined
        return ((number, shard.fetch(places)) for number, places in requests)

    def finish(joined: tuple[int, list[Block], list[Ranking], list[Block]]) -> Block:
        _, [block], found, fetched = joined
        ranking = found[0] if found else no_candidates(len(block))
        fetched.sort(key=lambda part: part.number)
        results = step.fill(block[own[0]] if own else None, ranking, fetched)
        return block.with_columns(link.named(results))

    queries = data.dataset.map_partitions(
        lambda _, blocks: [[queries_of(b, column) for b in blocks]]
    )
    pool = replace(pool, cluster=data.cluster)  # What is cached here belongs with the queries.
    rankings = pool.cross(queries.cache()).flat_map(search).group(homes)
    rankings = rankings.map(lambda group: (group[0], merge_rankings(group[1]))).cache()
    shards = pool.map(lambda shard: (shard.number, shard))
    fetched = rankings.flat_map(request).join(shards, partitions=step.shards).flat_map(answer)
    blocks = data.dataset.map(lambda block: (block.number, block))
    filled = blocks.join(rankings, fetched, partitions=homes).map(finish)
    return replace(data, dataset=filled, columns=data.columns.union(filter(None, link.outputs)))


def try_on_sample(pool: Dataset[Shard], queries: Block) -> dict[str, float]:
    """The search's recall against the exact one, and the exact one's seconds for a query."""
    shared = pool.cluster.share(queries)

    def search(shard: Shard) -> tuple[Ranking, Ranking, float]:
        found = shard.search(shared.value)
        shard.search(shared.value.take(np.arange(1)), exact=True)  # Builds its index.
        start = time.process_time()
        exact = shard.search(shared.value, exact=True)
        return found, exact, time.process_time() - start

    def combine(a: Any, b: Any) -> tuple[Ranking, Ranking, float]:
        return merge_rankings([a[0], b[0]]), merge_rankings([a[1], b[1]]), a[2] + b[2]

    found, exact, seconds = reduce(combine, pool.map(search).collect())
    return compare_rankings(found, exact) | {"exact_seconds_a_query": seconds / len(queries)}
