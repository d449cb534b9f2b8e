"""A whole recipe as one pyspark.ml Estimator."""

import os
from typing import Any, ClassVar, Self

from pydantic import PositiveInt
from pyspark.ml import Estimator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame
from pyspark.sql.types import DoubleType, NumericType, StringType

from featboost_spark.core.block import HASH, Block
from featboost_spark.core.model import Model
from featboost_spark.core.settings import Settings
from featboost_spark.core.step import Link
from featboost_spark.engine import frames
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.failures import task_errors
from featboost_spark.engine.params import Configured
from featboost_spark.engine.reading.corpus import documents_from_frame
from featboost_spark.engine.stage import StageModel, fitting_on
from featboost_spark.engine.transport import quoted
from featboost_spark.io.columns import Columns
from featboost_spark.io.location import Location
from featboost_spark.io.results.model_folder import find_model
from featboost_spark.predictor import Explanation, Predictor
from featboost_spark.recipes.context import FitContext
from featboost_spark.recipes.loading import load_recipe
from featboost_spark.recipes.settings import ClassifierName
from featboost_spark.stages.candidates.pool_files import require_local_size
from featboost_spark.workflows.distributed_model import DistributedModel
from featboost_spark.workflows.documents import load_documents
from featboost_spark.workflows.fitting import fit_recipe


class FeatBoostSettings(Settings):
    recipe: str = "auto"
    """A shipped recipe's name, or a TOML file."""
    max_features: PositiveInt | None = None
    """The most columns that the features may have."""
    classifier: ClassifierName | None = None
    """In place of the recipe's classifier."""
    options: dict[str, Any] = {}  # noqa: RUF012
    """Any other settings, under the keys that `--set` takes."""


class _FeatBoostParams(Configured):
    settings_class = FeatBoostSettings
    reads: ClassVar = {"textCol": "text"}
    learns_from: ClassVar = {"labelCol": "label", "idCol": "", "groupCol": ""}
    writes: ClassVar = {
        "featuresCol": "features",
        "predictionCol": "prediction",
        "scoreCol": "score",
    }


class FeatBoostModel(_FeatBoostParams, StageModel):
    """Adds features, the predicted label and its score. An empty column name leaves one out."""

    output_types: ClassVar = {"predictionCol": StringType(), "scoreCol": DoubleType()}
    step: Model
    pools: dict[int, Any]

    @classmethod
    def from_run(cls, directory: str | os.PathLike[str], context: Any = None) -> Self:
        """The model that `featboost run` wrote.

        `context` is a SparkContext or a session, classic or Connect; by default the active one.
        """
        return cls().read_state(directory, context, find_model)

    @property
    def datasets(self) -> list[Dataset[Any]]:
        return list(self.pools.values())

    @property
    def featureNames(self) -> list[str]:
        return self.step.describe()["name"].to_pylist()

    def explain(self, text: str, most: int = 15) -> Explanation:
        for place, step in self.step.fillings.items():
            if not step.has_pool:
                require_local_size(step)
                step.with_pool(self.pools[place].collect())
        return Predictor(self.step).explain(text, most)

    def apply(self, data: Blocks) -> Blocks:
        """Adds this stage's outputs alone, whatever the steps call their own columns."""
        steps, (text,), outputs = data.cluster.share(self.step), *self._names()

        def start(block: Block) -> dict[str, Any]:
            return steps.value.start(block[text])

        def finish(block: Block) -> dict[str, Any]:
            return Link(steps.value, (), outputs).named(steps.value.results(block.columns))

        started = data.add(start, ["text", HASH])
        return DistributedModel(self.step, self.pools).apply(started).add(finish, outputs)

    def _names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return self.columns(self.reads), self.columns(self.writes)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        if self.pools:
            inputs, types = self.columns(self.reads), self._added_types()
            result = frames.transform_blocks(dataset, inputs, self.apply, types, self.step.seed)
        else:
            result = super()._transform(dataset)
        # MLlib's evaluators compare numbers.
        if (prediction := self.column("predictionCol")) and self.step.columns.get("numeric_label"):
            result = result.withColumn(prediction, result[quoted(prediction)].cast("double"))
        return result

    def save_state(self, folder: Location) -> None:
        DistributedModel(self.step, self.pools).save(folder)

    def load_state(self, folder: Location, cluster: Cluster) -> Self:
        with task_errors():
            pipeline = DistributedModel.load(folder, cluster)
        self.step, self.pools, self.findings = pipeline.steps, pipeline.pools, {}
        return self


class FeatBoost(_FeatBoostParams, Estimator, DefaultParamsReadable, DefaultParamsWritable):
    """Fits a recipe on every row: nothing is held out. A null or empty label is no label."""

    def _fit(self, dataset: DataFrame) -> FeatBoostModel:
        settings = self.settings
        named = settings.model_dump(include={"max_features", "classifier"}, exclude_none=True)
        recipe = load_recipe(settings.recipe, settings.options | named)
        text, label, ids, group = self.columns(self.reads | self.learns_from)
        label = label if self.isSet("labelCol") or label in dataset.columns else ""
        dataset = dataset if label else dataset.drop("label")
        columns = Columns((text,), label or None, ids or None, group=group or None)
        numeric = label in dataset.columns and isinstance(
            dataset.schema[label].dataType, NumericType
        )
        saved = {"text": columns.text, "label": columns.label, "id": columns.id}
        with fitting_on(dataset) as cluster:
            corpus = documents_from_frame(cluster, dataset, columns)
            documents = load_documents(corpus, seed=self.random_seed, max_unreadable=0)
            fit = fit_recipe(documents.blocks, recipe, FitContext(self.random_seed))
            fitted = fit.model(self.random_seed, saved | {"numeric_label": numeric})
            model = FeatBoostModel.of(self, fitted.steps, fit.findings)
            model.pools = fitted.pools
            return model.take_over(cluster)
