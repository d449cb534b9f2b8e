"""A whole recipe as one pyspark.ml Estimator."""

import os
import warnings
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import pyarrow as pa
from pydantic import Field, PositiveInt
from pyspark.ml import Estimator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import ArrayType, BooleanType, DataType, DoubleType, NumericType, StringType

from featboost_spark.core.model import Model
from featboost_spark.core.predictions import PredictionColumns
from featboost_spark.core.settings import Settings
from featboost_spark.core.step import Link
from featboost_spark.engine import frames, private
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.driver_frames import frame_of_table
from featboost_spark.engine.failures import task_errors
from featboost_spark.engine.params import Configured
from featboost_spark.engine.reading.corpus import documents_from_frame
from featboost_spark.engine.session import start_context
from featboost_spark.engine.stage import StageModel, fitting_on
from featboost_spark.engine.transport import quoted
from featboost_spark.io.columns import Columns, listed
from featboost_spark.io.location import Location
from featboost_spark.io.results.model_folder import find_model
from featboost_spark.predictor import Explanation, Predictor
from featboost_spark.recipes.context import FitContext
from featboost_spark.recipes.loading import load_recipe
from featboost_spark.recipes.settings import ClassifierName
from featboost_spark.stages.candidates.pool_files import require_local_size
from featboost_spark.workflows.by_time import split_by_time
from featboost_spark.workflows.distributed_model import DistributedModel
from featboost_spark.workflows.documents import load_documents
from featboost_spark.workflows.fitting import fit_recipe
from featboost_spark.workflows.frame_outputs import FrameOutputs, apply_with_pools, vector_classes
from featboost_spark.workflows.model_input import ModelInput, as_array, find_column
from featboost_spark.workflows.request import columns_beside

# Fitting soon shuffles the rows anyway, and one task parses this much sooner than it is spread.
_SPREAD_FROM_BYTES = 8_000_000


class FeatBoostSettings(Settings):
    """The Params of `FeatBoost` that name no column."""

    recipe: str = "auto"
    """A shipped recipe's name, or a TOML file."""
    max_features: PositiveInt | None = None
    """The most columns that the features may have."""
    classifier: ClassifierName | None = None
    """In place of the recipe's classifier."""
    options: dict[str, Any] = {}  # noqa: RUF012
    """Any other settings, under the keys that `--set` takes."""
    min_precision: float | None = Field(None, gt=0, lt=1)
    """Add `acceptedCol`, which is true for predictions that are right at least this often."""


class _FeatBoostParams(Configured):
    settings_class = FeatBoostSettings
    reads: ClassVar = {"textCol": "text"}
    learns_from: ClassVar = {
        "labelCol": "label",
        "idCol": "",
        "groupCol": "",
        "timeCol": "",
        "sideCols": [],
    }
    writes: ClassVar = {
        "featuresCol": "features",
        "predictionCol": "prediction",
        "scoreCol": "score",
        "rawPredictionCol": "rawPrediction",
        "probabilityCol": "probability",
        "familiarityCol": "",
        "acceptedCol": "accepted",
    }


class FeatBoostModel(_FeatBoostParams, StageModel):
    """Adds features, the prediction and its probabilities. An empty column name leaves one out."""

    output_types: ClassVar = {
        "predictionCol": StringType(),
        "scoreCol": DoubleType(),
        "familiarityCol": DoubleType(),
        "acceptedCol": BooleanType(),
    }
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
        """The name of each place in the features' vector."""
        return self.step.describe()["name"].to_pylist()

    @property
    def classes(self) -> list[str]:
        """The class at each place of `probability` and `rawPrediction`."""
        return vector_classes(self.step)

    def explain(self, text: Any, most: int = 15) -> Explanation:
        """The weightiest features, and the candidates, behind one text's or record's class."""
        for place, step in self.step.fillings.items():
            if not step.has_pool:
                require_local_size(step)
                step.with_pool(self.pools[place].collect())
        return Predictor(self.step).explain(text, most)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        dataset = _as_spark(dataset)
        texts = self.columns(self.reads) if self.isSet("textCol") else ()
        wanted = ModelInput.find(self.step, dataset.columns, "the DataFrame", texts)
        inputs = wanted.names
        params = self._written_params(dataset)
        types = {self.column(param): self._type_of(param) for param in params}
        decisions = PredictionColumns.of(self.step, min_precision=self.settings.min_precision)
        step = FrameOutputs(
            self.step, wanted, decisions, [param.removesuffix("Col") for param in params]
        )
        link = Link(step, tuple(inputs), tuple(types))
        if self.pools:
            apply = partial(apply_with_pools, link, self.pools)
            result = frames.transform_blocks(dataset, inputs, apply, types, self.step.seed)
        else:
            result = frames.transform_rows(dataset, link, types)
        # MLlib's evaluators compare numbers.
        if (prediction := self.column("predictionCol")) and self.step.columns.get("numeric_label"):
            result = result.withColumn(prediction, result[quoted(prediction)].cast("double"))
        return result

    def _type_of(self, param: str) -> DataType | None:
        kind = self.output_types.get(param)
        is_list = self.step.target.several and param in ("predictionCol", "scoreCol")
        return ArrayType(kind) if kind and is_list else kind

    def _written_params(self, dataset: DataFrame) -> list[str]:
        """Unless they are named, MLlib's two vectors come only with a column called `prediction`.

        Otherwise another classifier is likely to follow, and to need their names.
        """
        params = [param for param in self.writes if self.column(param)]
        left_out = set() if self.settings.min_precision else {"acceptedCol"}
        is_last = self.step.has_probabilities and self.column("predictionCol") == "prediction"
        for param in ("rawPredictionCol", "probabilityCol"):
            if not self.isSet(param) and (not is_last or self.column(param) in dataset.columns):
                left_out.add(param)
        params = [param for param in params if param not in left_out]
        if {"probabilityCol", "familiarityCol"}.intersection(params):
            self.step.require_probabilities()
        if "rawPredictionCol" in params:
            _ = self.step.classifier
        return params

    def save_state(self, folder: Location) -> None:
        DistributedModel(self.step, self.pools).save(folder)

    def load_state(self, folder: Location, cluster: Cluster) -> Self:
        with task_errors():
            model = DistributedModel.load(folder, cluster)
        self.step, self.pools, self.findings = model.steps, model.pools, {}
        return self


class FeatBoost(_FeatBoostParams, Estimator, DefaultParamsReadable, DefaultParamsWritable):
    """Fits a recipe on every row: none is kept for a test. A null or empty label is no label.

    `fit` takes a Spark or a pandas DataFrame, and `textCol` a name or a list of them.
    """

    def _fit(self, dataset: DataFrame) -> FeatBoostModel:
        settings, seed = self.settings, self.random_seed
        named = settings.model_dump(include={"max_features", "classifier"}, exclude_none=True)
        recipe = load_recipe(settings.recipe, settings.options | named)
        dataset, side, time = (
            _as_spark(dataset),
            self.getOrDefault("sideCols"),
            self.column("timeCol"),
        )
        columns = self._columns_in(dataset)
        columns = replace(columns, side=columns_beside(columns, side, time))
        if not columns.label:
            dataset = dataset.drop("label")
        numeric = columns.label in dataset.columns and isinstance(
            dataset.schema[columns.label].dataType, NumericType
        )
        saved = {
            "text": columns.text,
            "label": columns.label,
            "id": columns.id,
            "side": tuple(side),
        }
        with fitting_on(dataset) as cluster:
            corpus = documents_from_frame(cluster, dataset, columns, spread_from=_SPREAD_FROM_BYTES)
            documents = load_documents(corpus, seed=seed, max_unreadable=0, labels=recipe.labels)
            blocks = documents.blocks
            blocks = split_by_time(blocks, time, 0, recipe.columns) if time else blocks
            fit = fit_recipe(blocks, recipe, FitContext(seed), side)
            if self.column("labelCol") and not documents.blocks.target:
                warnings.warn(
                    f"No row has a label among the columns {listed(dataset.columns)}, so the model "
                    "has features but no classifier. Name the labels with labelCol, or set it to "
                    "'' to fit without them.",
                    stacklevel=3,
                )
            fitted = fit.model(documents.reader, saved | {"numeric_label": bool(numeric)})
            model = FeatBoostModel.of(
                self, fitted.steps, fit.findings | {"documents": documents.accounting()}
            )
            model.pools = fitted.pools
            return model.take_over(cluster)

    def _columns_in(self, dataset: DataFrame) -> Columns:
        """The columns that the Params name, as the DataFrame spells them."""

        def found(name: str) -> str:
            return name and ".".join(find_column(name, dataset.columns, "the DataFrame"))

        label, ids, group = map(self.column, ("labelCol", "idCol", "groupCol"))
        if not self.isSet("labelCol") and not Columns((label,)).text_in(dataset.columns):
            label = ""
        texts = tuple(map(found, self.columns(self.reads)))
        return Columns(texts, found(label) or None, found(ids) or None, group=found(group) or None)


def _as_spark(frame: Any) -> DataFrame:
    """A pandas DataFrame goes to the active Spark session, or to a new local one."""
    if hasattr(frame, "sparkSession"):
        return frame
    table = pa.table({str(name): as_array(frame[name]) for name in frame.columns})
    spark = SparkSession.getActiveSession() or SparkSession(
        private.active_context() or start_context()
    )
    return frame_of_table(spark, table)
