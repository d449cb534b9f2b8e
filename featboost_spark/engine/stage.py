"""What every stage shares. A stage works on blocks, and these classes give it DataFrames too."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

from pyspark.ml import Estimator, Model, Transformer
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
    MLReadable,
    MLWritable,
)
from pyspark.sql import DataFrame
from pyspark.sql.types import DataType

from featboost_spark.core.format import load_value, save_value
from featboost_spark.core.step import Link, Step
from featboost_spark.engine import frames, private
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.hadoop import locate
from featboost_spark.engine.params import Configured
from featboost_spark.engine.session import task_errors
from featboost_spark.io.location import Location


class Applying(Configured, Transformer):
    """Applies a step."""

    # Spark's type for each of `writes`; a vector where none is given.
    output_types: ClassVar[dict[str, DataType]] = {}

    @abstractmethod
    def fitted_step(self) -> Step: ...

    def link(self) -> Link:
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
        model = private.copy_params(estimator, cls())
        model.step, model.findings = step, findings or {}
        return model

    def fitted_step(self) -> Step:
        return self.step

    @property
    def datasets(self) -> list[Dataset[Any]]:
        """The distributed data that the model needs beside its step."""
        return []

    def take_over(self, cluster: Cluster) -> Self:
        """Keep this model's datasets, and release the rest of what fitting left on `cluster`."""
        cluster.leave_to_spark(self.datasets)
        return self

    def save_state(self, folder: Location) -> None:
        save_value({"step": self.step, "findings": self.findings}, folder)

    def load_state(self, folder: Location, cluster: Cluster) -> Self:
        state = load_value(folder)
        self.step, self.findings = state["step"], state["findings"]
        return self

    def write(self) -> DefaultParamsWriter:
        return _ModelWriter(self)

    @classmethod
    def read(cls) -> DefaultParamsReader:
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
    frames.require_classic(frame)
    with task_errors(), Cluster(frame.sparkSession.sparkContext) as cluster:
        yield cluster


class _ModelWriter(DefaultParamsWriter):
    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        self.instance.save_state(locate(path, self.sc) / "data")  # type: ignore[attr-defined]


class _ModelReader(DefaultParamsReader):
    def load(self, path: str) -> Any:
        return super().load(path).load_state(locate(path, self.sc) / "data", Cluster(self.sc))
