"""The candidate pool as an RDD of shards, and the joins of blocks with it."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from pyspark import RDD, SparkContext, StorageLevel

from featboost_spark.kernels.block import HASH, KEY, Block
from featboost_spark.kernels.filling import Filling, compare_rankings, no_candidates, wanted_places
from featboost_spark.kernels.shard import ROWS, Shard, searchable
from featboost_spark.kernels.similarity import Ranking, merge_rankings
from featboost_spark.kernels.steps import Link
from featboost_spark.output.pool import POOL, pool_parts, read_part, require_whole
from featboost_spark.output.tables import write_tables
from featboost_spark.settings.candidates import CandidateSettings
from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.exchange import gather
from featboost_spark.storage import Location


def build_shards(parts: RDD, shards: int, settings: CandidateSettings) -> RDD:
    """From (shard number, documents) pairs: one cached shard in each partition."""

    def build(group: tuple[int, list[Block]]) -> Shard:
        shard = Shard.of(group[0], shards, group[1], settings)
        if settings.search == "pruned":
            _ = shard.pruned_index  # Built once, and cached with the shard.
        return shard

    return gather(parts, shards).map(build).persist(StorageLevel.MEMORY_AND_DISK)


def checksums_of(pool: RDD) -> dict[str, int]:
    return dict(pool.map(lambda shard: (str(shard.number), shard.checksum())).collect())


def save_pool(pool: RDD, folder: Location) -> None:
    tables = pool.map(lambda shard: (POOL, f"{shard.number:05}", shard.to_table()))
    for schema in tables.map(lambda part: part[2].schema).take(1):
        write_tables(tables, {POOL: schema}, folder)


def load_pool(step: Filling, folder: Location, context: SparkContext) -> RDD:
    parts, where = pool_parts(folder), folder.path
    if folder.is_local or not parts:
        contents = context.parallelize(parts, len(parts) or 1).map(lambda part: part.read_bytes())
    else:
        contents = context.binaryFiles((folder / POOL).uri, len(parts)).values()
    documents = contents.flatMap(lambda data: read_part(data, step, where))
    pool = build_shards(documents, step.shards, step.settings)
    require_whole(step, checksums_of(pool), where)
    return pool


def queries_of(block: Block, column: str) -> Block:
    known = [name for name in (HASH, KEY) if name in block.columns]
    return block.select(*known).with_columns({ROWS: searchable(block[column])})


def fill_by_joins(pool: RDD, link: Link, data: Blocks) -> Blocks:
    """Every block meets every shard for its candidates, then fetches them from their shards."""
    step: Any = link.step
    column, _, *own = link.inputs
    context = data.context
    homes = data.rdd.getNumPartitions()

    def search(pair: tuple[Shard, list[Block]]) -> Iterator[tuple[int, Ranking]]:
        return ((queries.number, pair[0].search(queries)) for queries in pair[1])

    def request(ranked: tuple[int, Ranking]) -> Iterator[tuple[int, tuple[int, Any]]]:
        return ((shard, (ranked[0], places)) for shard, places in wanted_places(ranked[1]))

    def answer(arrivals: list[Any]) -> Iterator[tuple[int, tuple[str, Block]]]:
        shard = next(item for item in arrivals if isinstance(item, Shard))
        for number, places in (item for item in arrivals if item is not shard):
            yield number, ("fetched", shard.fetch(places))

    def finish(arrivals: list[tuple[str, Any]]) -> Block:
        found = dict(arrivals)
        fetched = sorted(
            (part for kind, part in arrivals if kind == "fetched"), key=lambda p: p.number
        )
        block = found["block"]
        ranking = found.get("ranking") or no_candidates(len(block))
        results = step.fill(block[own[0]] if own else None, ranking, fetched)
        return block.with_columns(link.named(results))

    queries = data.rdd.map(lambda block: queries_of(block, column)).glom()
    pairs = pool.cartesian(queries.persist(StorageLevel.MEMORY_AND_DISK))
    rankings = gather(pairs.flatMap(search), homes).mapValues(merge_rankings)
    rankings.persist(StorageLevel.MEMORY_AND_DISK)
    requests = rankings.flatMap(request).union(pool.keyBy(lambda shard: shard.number))
    arrivals = context.union(
        [
            gather(requests, step.shards).values().flatMap(answer),
            rankings.mapValues(lambda ranking: ("ranking", ranking)),
            data.rdd.map(lambda block: (block.number, ("block", block))),
        ]
    )
    rdd = gather(arrivals, homes).values().map(finish)
    return replace(data, rdd=rdd, columns=data.columns.union(filter(None, link.outputs)))


def try_on_sample(pool: RDD, queries: Block) -> dict[str, float]:
    """The search's recall against the exact one, and the exact one's seconds for a query."""
    shared = pool.context.broadcast(queries)

    def search(shard: Shard) -> tuple[Ranking, Ranking, float]:
        found = shard.search(shared.value)
        shard.search(shared.value.take(np.arange(1)), exact=True)  # Builds its index.
        start = time.process_time()
        exact = shard.search(shared.value, exact=True)
        return found, exact, time.process_time() - start

    def combine(a: Any, b: Any) -> tuple[Ranking, Ranking, float]:
        return merge_rankings([a[0], b[0]]), merge_rankings([a[1], b[1]]), a[2] + b[2]

    found, exact, seconds = pool.map(search).reduce(combine)
    return compare_rankings(found, exact) | {"exact_seconds_a_query": seconds / len(queries)}
