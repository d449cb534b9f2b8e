"""A fitted run on Spark: its steps, and the pools that some of them join."""

from collections.abc import Iterable
from dataclasses import dataclass

from featboost_spark.core.format import save_value
from featboost_spark.core.model import Model
from featboost_spark.core.step import needed_links
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.io.location import Location
from featboost_spark.io.results.model_folder import load_model, pool_folder
from featboost_spark.stages import import_steps
from featboost_spark.stages.candidates.joins import fill_by_joins, load_pool, save_pool
from featboost_spark.stages.candidates.shard import Shard


@dataclass(frozen=True)
class DistributedModel:
    """`pools` has the shards of each step that needs a pool, by its place among the links."""

    steps: Model
    pools: dict[int, Dataset[Shard]]

    @staticmethod
    def load(folder: Location, cluster: Cluster) -> "DistributedModel":
        """Read what `save` wrote."""
        import_steps()
        steps = load_model(folder)
        pools = {
            place: load_pool(step, pool_folder(folder, place), cluster)
            for place, step in steps.fillings.items()
        }
        return DistributedModel(steps, pools)

    def save(self, folder: Location) -> None:
        """Write the pools, and then the steps with their manifest."""
        for place, pool in self.pools.items():
            save_pool(pool, pool_folder(folder, place))
        save_value(self.steps, folder)

    def apply(self, data: Blocks, wanted: Iterable[str] | None = None) -> Blocks:
        """The blocks with the wanted columns, or all. `data` has the columns of `Model.start`."""
        wanted = self.steps.outputs if wanted is None else wanted
        needed = {id(link) for link in needed_links(self.steps.links, wanted)}
        for place, link in enumerate(self.steps.links):
            if id(link) in needed and place in self.pools:
                data = fill_by_joins(self.pools[place], link, data.cache())
            elif id(link) in needed:
                data = data.apply(link)
        return data
