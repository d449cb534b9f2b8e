"""Collaborative filtering: each row's most similar pool rows, and the features they fill in."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from featboost_spark.core.block import HASH, ID, KEY, Block, stack_blocks
from featboost_spark.core.hashing import bucket
from featboost_spark.core.step import Link
from featboost_spark.engine import frames, private
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.params import Configured
from featboost_spark.engine.stage import Stage, StageModel
from featboost_spark.io.location import Location
from featboost_spark.stages.candidates.joins import (
    build_shards,
    checksums_of,
    fill_by_joins,
    load_pool,
    queries_of,
    save_pool,
    try_on_sample,
)
from featboost_spark.stages.candidates.key_join import find_keys
from featboost_spark.stages.candidates.settings import FillingSettings
from featboost_spark.stages.candidates.shard import (
    ROWS,
    VALUES,
    Shard,
    searchable,
    without_surplus_copies,
)
from featboost_spark.stages.candidates.steps import CANDIDATE_LISTS, Filling

_SAMPLED_QUERIES = 400
_KEY_BUDGETS = {
    "cosine": {"postings": 300, "pairs": 3000},
    "paper": {"postings": 200, "pairs": 7000},
}


class _FillingParams(Configured):
    settings_class = FillingSettings
    reads: ClassVar = {"inputCol": "features"}
    learns_from: ClassVar = {"valuesCol": "", "idCol": ""}
    writes: ClassVar = {"outputCol": "filled", "candidatesCol": ""}


class CandidateFillingModel(_FillingParams, StageModel):
    """Adds each row's filled vector and, if asked for, its candidates from the `pool`."""

    output_types: ClassVar = {"candidatesCol": private.spark_type(CANDIDATE_LISTS)}
    step: Filling
    pool: Dataset[Shard]

    @property
    def datasets(self) -> list[Dataset[Any]]:
        return [self.pool]

    def link(self) -> Link:
        inputs = [self.column("inputCol"), HASH]
        if self.step.settings.combine != "replace":
            inputs.append(self.column("valuesCol") or inputs[0])
        return Link(self.step, tuple(inputs), self.columns(self.writes))

    def apply(self, data: Blocks) -> Blocks:
        return fill_by_joins(self.pool, self.link(), data)

    def with_threshold(self, threshold: float) -> Self:
        """The same pool under another xi."""
        settings = self.step.settings.model_copy(update={"threshold": threshold})
        model = self.copy().setParams(threshold=threshold)
        model.step = replace(self.step, settings=settings)
        model.pool = self.pool.map(lambda shard: replace(shard, settings=settings))
        return model

    def _transform(self, dataset: DataFrame) -> DataFrame:
        inputs = [name for name in self.link().inputs if name != HASH]
        types = self._added_types()
        return frames.transform_blocks(dataset, inputs, self.apply, types, self.random_seed)

    def save_state(self, folder: Location) -> None:
        save_pool(self.pool, folder)
        super().save_state(folder)

    def load_state(self, folder: Location, cluster: Cluster) -> Self:
        self.pool = load_pool(super().load_state(folder, cluster).step, folder, cluster)
        return self


class CandidateFilling(_FillingParams, Stage):
    """Finds candidates by `inputCol`, and fills `valuesCol` (by default the same) from theirs.

    `candidatesCol` lists each row's candidates, best first, with their `idCol` and weight.
    """

    model_class = CandidateFillingModel

    def learn(self, data: Blocks) -> StageModel:
        searched, values, ids = (self.column(name) for name in ("inputCol", "valuesCol", "idCol"))
        documents = data.count()
        settings = _resolved(self.settings, documents)

        def as_pool(block: Block) -> Block:
            names = pa.array(block[ids or KEY])
            columns = {ID: names.cast(pa.string()), ROWS: searchable(block[searched])}
            columns |= {VALUES: block[values]} if values else {}
            return without_surplus_copies(block.select(HASH, KEY).with_columns(columns), settings)

        def measure(block: Block) -> np.ndarray:
            matrices = [block[name] for name in (searched, values) if name]
            size = sum(searchable(matrix).nnz for matrix in matrices)
            return np.array([[size, matrices[0].shape[1], matrices[-1].shape[1]]])

        sizes = data.reduce(measure, lambda a, b: np.vstack([a, b]))
        size, (searched_width, width) = int(sizes[:, 0].sum()), sizes[0, 1:].tolist()
        shards = max(1, math.ceil(size / settings.shard_values))

        def scatter(block: Block) -> Iterator[tuple[int, Block]]:
            kept = as_pool(block)
            return kept.split(bucket(kept[HASH], shards))

        sharded = build_shards(data.dataset.flat_map(scatter), shards, settings)
        step = Filling(settings, shards, checksums_of(sharded), size, width)
        if settings.search == "keys":
            step = replace(step, keys=find_keys(sharded, settings, searched_width))
        findings: dict[str, Any] = {"pool": documents, "shards": shards}
        findings |= {"count": settings.count, "search": settings.search}
        if step.checksums and (self.settings.search != "auto" or settings.search != "exact"):
            sample = data.sample(_SAMPLED_QUERIES)
            queries = stack_blocks(sample.reduce(lambda block: [queries_of(block, searched)]))
            findings |= try_on_sample(sharded, step, queries) | {"sampled_queries": len(queries)}
        model = CandidateFillingModel.of(self, step, findings)
        model.pool = sharded
        return model


def _resolved(settings: FillingSettings, documents: int) -> FillingSettings:
    search = settings.search
    if search == "auto":
        search = "exact" if documents <= settings.exact_up_to else "keys"
    count = settings.count or max(1, math.ceil(math.log2(max(documents, 1))))
    budgets = _KEY_BUDGETS[settings.weight] if search == "keys" else {}
    unset = {name: value for name, value in budgets.items() if getattr(settings, name) is None}
    return settings.model_copy(update={"search": search, "count": count} | unset)
