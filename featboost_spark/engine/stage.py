"""What every stage shares. A stage works on blocks, and these classes give it DataFrames too."""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self, cast

from pyspark import SparkContext
from pyspark.ml import Estimator, Model, Transformer
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
    MLReadable,
    MLWritable,
)
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import DataType

from featboost_spark.core.format import MANIFEST, load_value, save_value
from featboost_spark.core.step import Link, Step
from featboost_spark.engine import connect, frames, private
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.failures import task_errors
from featboost_spark.engine.hadoop import locate
from featboost_spark.engine.params import Configured
from featboost_spark.engine.session import preloaded_workers
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.location import Location


class Applying(Configured, Transformer):
    """Applies a step."""

    # Spark's type for each of `writes`; a vector where none is given.
    output_types: ClassVar[dict[str, DataType]] = {}

    @abstractmethod
    def fitted_step(self) -> Step:
        """The step that this stage applies."""

    def link(self) -> Link:
        """The step, with the columns that the Params name."""
        return Link(self.fitted_step(), self.columns(self.reads), self.columns(self.writes))

    def apply(self, data: Blocks) -> Blocks:
        """The blocks with this stage's outputs added."""
        return data.apply(self.link())

    def _transform(self, dataset: DataFrame) -> DataFrame:
        return frames.transform_rows(dataset, self.link(), self._added_types())

    def _added_types(self) -> dict[str, DataType | None]:
        named = [param for param in self.writes if self.column(param)]
        return {self.column(param): self.output_types.get(param) for param in named}


class StageTransformer(Applying, DefaultParamsReadable, DefaultParamsWritable):
    """A stage that learns nothing: its Params make its step."""


class StageModel(Applying, Model, MLReadable, MLWritable):
    """A fitted step, and `findings`: what fitting measured, as JSON values."""

    step: Any
    findings: dict[str, Any]

    @classmethod
    def of(cls, estimator: Configured, step: Step, findings: dict[str, Any] | None = None) -> Self:
        """The model of a fitted step, with its estimator's Params and uid."""
        model = private.copy_params(estimator, cls())
        model.step, model.findings = step, findings or {}
        return model

    def fitted_step(self) -> Step:
        """The step that was fitted or loaded."""
        return self.step

    @property
    def datasets(self) -> list[Dataset[Any]]:
        """The distributed data that the model needs beside its step."""
        return []

    def take_over(self, cluster: Cluster) -> Self:
        """Keep this model's datasets, and release the rest of what fitting left on `cluster`."""
        cluster.keep_for_model(self.datasets)
        return self

    def transform(self, dataset: DataFrame, params: Any = None) -> DataFrame:
        """The DataFrame with this model's outputs. It stays usable after the model is dropped."""
        result = super().transform(dataset, params)
        for needed in self.datasets:
            needed.cluster.leave_to_spark()
        return result

    def save_state(self, folder: Location) -> None:
        """Write what fitting found to `folder`."""
        save_value({"step": self.step, "findings": self.findings}, folder)

    def load_state(self, folder: Location, cluster: Cluster) -> Self:
        """This model, with what `save_state` wrote. Its datasets are put on `cluster`."""
        state = load_value(folder)
        self.step, self.findings = state["step"], state["findings"]
        return self

    def read_state(
        self,
        path: str | os.PathLike[str],
        spark: Any,
        find: Callable[[Location], Location],
    ) -> Self:
        """This model, with the state in the folder that `find` picks from `path`.

        `spark` is a context or a session, classic or Connect, or None for the process's own.
        """
        if session := connect.connect_session(spark):
            with connect.local_model(session, os.fspath(path)) as folder:
                return self.load_state(find(folder), cast(Cluster, connect.NoCluster()))
        context = getattr(spark, "sparkContext", spark) or SparkContext.getOrCreate()
        with task_errors(), Cluster(context) as cluster:
            return self.load_state(find(locate(path, context)), cluster).take_over(cluster)

    def write(self) -> DefaultParamsWriter:
        """The writer behind `save`."""
        if connect.connect_session():
            connect.refuse("Saving a model")
        SparkSession.builder.getOrCreate()  # The writer needs one, and `from_run` does not.
        return _ModelWriter(self)

    @classmethod
    def read(cls) -> DefaultParamsReader:
        """The reader behind `load`."""
        return _ModelReader(cls)  # type: ignore[arg-type]


class Stage(Configured, Estimator, DefaultParamsReadable, DefaultParamsWritable):
    """A stage that learns from data."""

    model_class: ClassVar[type[StageModel]]

    @abstractmethod
    def learn(self, data: Blocks) -> StageModel:
        """Fit on training and unlabelled rows."""

    def fit_blocks(self, data: Blocks) -> Any:
        """The fitted model. Test rows never reach it."""
        return self.learn(data.without_test())

    def _fit(self, dataset: DataFrame) -> StageModel:
        _ = self.settings  # Refuse bad Params before any job.
        label = self.column("labelCol") if "labelCol" in self.learns_from else None
        names = [name for name in self.columns(self.reads | self.learns_from) if name]
        with fitting_on(dataset) as cluster:
            data = frames.to_blocks(cluster, dataset, names, label, self.random_seed)
            return self.fit_blocks(data).take_over(cluster)


@contextmanager
def fitting_on(frame: DataFrame) -> Iterator[Cluster]:
    """A cluster for one fit. A model that needs some of its data calls `take_over`."""
    if connect.is_connect(frame):
        connect.refuse("Fitting")
    if frame.isStreaming:
        raise FeatBoostError("Fitting needs all the rows, so give it a table and not a stream.")
    workers = preloaded_workers(frame.sparkSession.sparkContext)
    with workers, task_errors(), frames.cluster_of(frame) as cluster:
        yield cluster


class _ModelWriter(DefaultParamsWriter):
    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        self.instance.save_state(locate(path, self.sc) / "data")  # type: ignore[attr-defined]


class _ModelReader(DefaultParamsReader):
    def load(self, path: str) -> Any:
        if session := connect.connect_session():
            metadata = connect.read_metadata(session, path)
            model = private.with_uid(self.cls(), metadata["uid"])
            self.getAndSetParams(model, metadata)
        else:
            model = super().load(path)
        return model.read_state(path, session or self.sc, _state_folder)


def _state_folder(folder: Location) -> Location:
    return folder if (folder / MANIFEST).exists() else folder / "data"
