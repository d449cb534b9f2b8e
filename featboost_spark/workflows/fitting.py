"""The record that a recipe keeps as it fits its stages: pipeline, findings, times, checkpoints."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

from featboost_spark.output.directory import OutputDirectory
from featboost_spark.output.steps import load_value, save_value
from featboost_spark.recipe import Recipe
from featboost_spark.stages.base import Applying, Stage
from featboost_spark.stages.blocks import Blocks

T = TypeVar("T")


class Progress:
    """Times stages. The command line overrides `showing` and `note` to display them."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._busy = False

    def showing(self, name: str) -> AbstractContextManager[Any]:
        return nullcontext()

    def note(self, message: str) -> None:
        """Something that the user should know now."""

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """A stage within another counts as part of the outer one."""
        if self._busy:
            yield
            return
        self._busy, start = True, time.perf_counter()
        try:
            with self.showing(name):
                yield
        finally:
            self._busy = False
            self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - start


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
