"""The record that a recipe keeps as it fits its stages: pipeline, findings, times, checkpoints."""

from collections.abc import Callable
from typing import Any, TypeVar

from featboost_spark.output.directory import OutputDirectory
from featboost_spark.output.steps import load_value, save_value
from featboost_spark.recipe import Recipe
from featboost_spark.stages.base import Applying, Stage
from featboost_spark.stages.blocks import Blocks
from featboost_spark.workflows.progress import Progress

T = TypeVar("T")


class Fitting:
    """Names are shown to the user and, for `fit` and `decide`, are unique within a run."""

    def __init__(
        self,
        recipe: Recipe,
        seed: int = 0,
        progress: Progress | None = None,
        directory: OutputDirectory | None = None,
    ) -> None:
        self.recipe = recipe  # A recipe may replace it with one that holds its choices.
        self.seed = seed
        self.progress = progress or Progress()
        self.pipeline: list[Applying] = []
        self.findings: dict[str, Any] = {}
        self.resumed: list[str] = []
        self._directory = directory
        self._kept: list[Blocks] = []

    def add(self, stage: Applying, data: Blocks) -> Blocks:
        """Append a stage to the pipeline and apply it, lazily."""
        self.pipeline.append(stage)
        return stage.apply(data)

    def prepare(self, name: str, data: Blocks, *stages: Applying) -> Blocks:
        """Add the stages that read the text, and keep their results in its place.

        Where the blocks already have those results, as in an experiment's folds, nothing runs.
        """
        self.pipeline += stages
        missing = [stage for stage in stages if stage.column("outputCol") not in data.columns]
        for stage in missing:
            data = stage.apply(data)
        return self.keep(name, data.drop("text")) if missing else data

    def fit(self, name: str, stage: Stage, data: Blocks) -> Any:
        """The stage's model, fitted or resumed. It is not yet part of the pipeline."""
        stage.setParams(seed=self.seed)
        with self.progress.stage(name):
            if self._directory and self._directory.finished(name):
                model = stage.model_class.of(stage, None)  # type: ignore[arg-type]
                model.load_state(self._directory.scratch / name, data.context)
                self.resumed.append(name)
            else:
                model = stage.fit_blocks(data)
                if self._directory:
                    model.save_state(self._directory.scratch / name)
                    self._directory.finish(name)
        if model.findings:
            self.findings[name] = model.findings
        return model

    def decide(self, name: str, compute: Callable[[], T]) -> T:
        """A computed or resumed value: JSON values, arrays, settings and steps."""
        with self.progress.stage(name):
            if self._directory and self._directory.finished(name):
                self.resumed.append(name)
                return load_value(self._directory.scratch / name)
            value = compute()
            if self._directory:
                save_value(value, self._directory.scratch / name)
                self._directory.finish(name)
            return value

    def keep(self, name: str, data: Blocks) -> Blocks:
        """Compute the blocks now and cache them until `release`."""
        with self.progress.stage(name):
            self._kept.append(data.compute())
        return data

    def release(self) -> None:
        while self._kept:
            self._kept.pop().release()
