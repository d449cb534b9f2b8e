"""The candidate pool as distributed shards, and the joins of blocks with it."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from featboost_spark.core.block import HASH, KEY, Block, in_order
from featboost_spark.core.step import Link
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.parquet import write_tables
from featboost_spark.engine.reading.remote_files import file_contents
from featboost_spark.io.location import Location
from featboost_spark.stages.candidates.key_join import search_by_keys
from featboost_spark.stages.candidates.pool_files import POOL, pool_parts, read_part, require_whole
from featboost_spark.stages.candidates.ranking import Answer, Ranking
from featboost_spark.stages.candidates.settings import CandidateSettings
from featboost_spark.stages.candidates.shard import ROWS, Shard, searchable
from featboost_spark.stages.candidates.steps import (
    Filling,
    compare_rankings,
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
    """Each partition's rows find their candidates, and then fetch them from their shards."""
    step: Any = link.step
    column, _, *own = link.inputs
    # Without its keys, the step is small enough to travel with every task.
    light, names = replace(step, keys=None), link.outputs

    def as_queries(partition: int, blocks: Iterable[Block]) -> list[Block]:
        parts = [queries_of(block, column) for block in blocks]
        return [replace(in_order(parts), number=partition)] if parts else []

    def request(ranked: tuple[int, Ranking]) -> Iterator[tuple[int, tuple[int, np.ndarray]]]:
        return ((shard, (ranked[0], places)) for shard, places in wanted_places(ranked[1]))

    def answer(joined: tuple[int, list[Any], list[Shard]]) -> Iterator[tuple[int, Block]]:
        _, requests, [shard] = joined
        return ((number, shard.fetch(places)) for number, places in requests)

    def finish(joined: tuple[int, list[Block], list[Ranking], list[Block]]) -> Iterator[Block]:
        _, blocks, [ranking], fetched = joined
        candidates, end = light.gathered(fetched), 0
        for block in sorted(blocks, key=lambda block: block.number):
            found = ranking.of_rows(end, end := end + len(block))
            results = light.fill(block[own[0]] if own else None, found, candidates)
            yield block.with_columns(Link(light, (), names).named(results))

    pool = replace(pool, cluster=data.cluster)  # What is cached here belongs with the queries.
    rankings = rank(pool, step, data.dataset.map_partitions(as_queries).cache()).cache()
    shards = pool.map(lambda shard: (shard.number, shard))
    fetched = rankings.flat_map(request).join(shards, partitions=step.shards).flat_map(answer)
    blocks = data.dataset.map_partitions(lambda partition, own: ((partition, b) for b in own))
    filled = blocks.join(rankings, fetched, partitions=data.dataset.partitions).flat_map(finish)
    return replace(data, dataset=filled, columns=data.columns.union(filter(None, names)))


def rank(
    pool: Dataset[Shard], step: Filling, queries: Dataset[Block]
) -> Dataset[tuple[int, Ranking]]:
    """The number and ranking of each block of queries, which is numbered by its partition."""
    light = replace(step, keys=None)

    def visit(pair: tuple[Shard, Block]) -> tuple[int, Answer]:
        shard, block = pair
        return block.number, (np.arange(len(block)), shard.search(block))

    def merge(held: list[tuple[int, int]], answers: Iterable[Answer]) -> list[tuple[int, Ranking]]:
        return [(number, light.best_of(rows, answers)) for number, rows in held]

    if step.keys:
        answers = search_by_keys(pool, step.keys, step.settings, queries)
    else:
        answers = pool.cross(queries).map(visit)
    sizes = queries.map(lambda block: (block.number, (block.number, len(block))))
    return answers.stream_past(sizes, queries.partitions, merge)


def try_on_sample(pool: Dataset[Shard], step: Filling, queries: Block) -> dict[str, float]:
    """The search's recall against the exact one, and the exact one's seconds for a query."""

    def search(shard: Shard) -> tuple[Answer, float]:
        shard.search(shared.value.take(np.arange(1)), exact=True)  # Builds its index.
        start = time.process_time()
        exact = shard.search(shared.value, exact=True)
        return (np.arange(len(shared.value)), exact), time.process_time() - start

    with pool.cluster.scope() as cluster:
        shared, own = cluster.share(queries), replace(pool, cluster=cluster)
        answers, seconds = zip(*own.map(search).collect(), strict=True)
        found = exact = step.best_of(len(queries), answers)
        if step.settings.search != "exact":
            [(_, found)] = rank(
                own, step, Dataset.of(cluster, [replace(queries, number=0)])
            ).collect()
    return compare_rankings(found, exact) | {"exact_seconds_a_query": sum(seconds) / len(queries)}
