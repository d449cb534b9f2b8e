"""A fitted run on Spark: its steps, and the pools that some of them join."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark import RDD, SparkContext

from featboost_spark.kernels.steps import needed_links
from featboost_spark.output.model import load_pipeline, pool_folder
from featboost_spark.output.steps import save_value
from featboost_spark.stages.base import Applying, apply_link
from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.candidates import CandidateFillingModel
from featboost_spark.stages.pool import fill_by_joins, load_pool, save_pool
from featboost_spark.storage import Location
from featboost_spark.text.pipeline import FEATURES, PREDICTION, TextPipeline


@dataclass(frozen=True)
class DistributedPipeline:
    steps: TextPipeline
    pools: dict[int, RDD]

    @staticmethod
    def of(
        stages: Sequence[Applying], classes: list[str], seed: int, columns: dict[str, Any]
    ) -> "DistributedPipeline":
        pools = {
            id(stage.step): stage.pool
            for stage in stages
            if isinstance(stage, CandidateFillingModel)
        }
        links = needed_links([stage.link() for stage in stages], [FEATURES, PREDICTION])
        steps = TextPipeline(links, classes, seed, columns)
        return DistributedPipeline(steps, {at: pools[id(s)] for at, s in steps.fillings.items()})

    @staticmethod
    def load(folder: Location, context: SparkContext) -> "DistributedPipeline":
        steps = load_pipeline(folder)
        pools = {
            place: load_pool(step, pool_folder(folder, place), context)
            for place, step in steps.fillings.items()
        }
        return DistributedPipeline(steps, pools)

    def save(self, folder: Location) -> None:
        for place, pool in self.pools.items():
            save_pool(pool, pool_folder(folder, place))
        save_value(self.steps, folder)

    def apply(self, data: Blocks, wanted: Iterable[str] = (FEATURES, PREDICTION)) -> Blocks:
        """`data` has the columns of `TextPipeline.start`."""
        needed = {id(link) for link in needed_links(self.steps.links, wanted)}
        for place, link in enumerate(self.steps.links):
            if id(link) in needed and place in self.pools:
                data = fill_by_joins(self.pools[place], link, data.cache())
            elif id(link) in needed:
                data = apply_link(link, data)
        return data
