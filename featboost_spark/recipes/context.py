"""What a recipe is given to fit its stages with, and what it returns."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from featboost_spark.core.block import TEXT, Block
from featboost_spark.core.format import load_value, save_value
from featboost_spark.core.progress import Progress
from featboost_spark.core.step import Link
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.stage import Applying, Stage
from featboost_spark.io.results.directory import OutputDirectory
from featboost_spark.recipes.settings import Recipe

T = TypeVar("T")


@dataclass(frozen=True)
class FittedLink:
    """Stands among a recipe's stages for a step that has no `pyspark.ml` stage."""

    fitted: Link
    pool: Any = None

    def link(self) -> Link:
        """The step with its columns."""
        return self.fitted


@dataclass(frozen=True)
class FittedFeatures:
    """What a recipe's `build` returns."""

    stages: list[Any]
    """From TEXT to FEATURES, in order. Each has `link()`, and a `pool` if its step needs one."""
    rows: Blocks
    """Every document, with its FEATURES."""
    recipe: Recipe
    """The settings, with the values that fitting chose."""
    findings: dict[str, Any] = field(default_factory=dict)
    """What each stage measured, as JSON values."""
    training_rows: Callable[[Blocks], Blocks] = lambda rows: rows
    """From `rows` to what a classifier learns from, which may include guessed labels."""
    validation_splits: Callable[[], Iterable[Blocks]] | None = None
    """Where labels shaped the features: a bounded sample, once for each fold, with FEATURES fitted
    without that fold's labels. Its held-out rows, all with given labels, are the test rows."""
    held_out: Block | None = None
    """Where validation has already scored those rows with the `svm` classifier and these settings:
    their HASH, LABEL and SCORES."""


@dataclass(frozen=True)
class FitContext:
    """Seeds, times and checkpoints the stages. It holds none of their results.

    A `name` is shown to the user. For `fit` and `decide` it is also the checkpoint's name, so it
    is unique within a run.
    """

    seed: int = 0
    progress: Progress = field(default_factory=Progress)
    directory: OutputDirectory | None = None

    def read_text(self, name: str, documents: Blocks, stage: Applying) -> Blocks:
        """The cached blocks with a tokeniser's output in place of the text.

        Where the blocks already have that output, as in an experiment's folds, nothing runs.
        """
        if stage.column("outputCol") in documents.columns:
            return documents
        return self.compute(name, stage.apply(documents).drop(TEXT))

    def fit(self, name: str, stage: Stage, data: Blocks, begun: Future[Any] | None = None) -> Any:
        """The stage's model, fitted now or resumed from an interrupted run."""
        stage.setParams(seed=self.seed)
        with self.progress.stage(name):
            if self.directory and self.directory.finished(name):
                model = stage.model_class.of(stage, None)  # type: ignore[arg-type]
                return model.load_state(self.directory.scratch / name, data.cluster)
            model = begun.result() if begun else stage.fit_blocks(data)
            if self.directory:
                model.save_state(self.directory.scratch / name)
                self.directory.finish(name)
            return model

    def begin(self, name: str, stage: Stage, data: Blocks, threads: Executor) -> Callable[[], Any]:
        """Start `fit` beside the stages that follow. Calling the result waits for the model."""
        resumed = self.directory and self.directory.finished(name)
        begun = (
            None if resumed else threads.submit(stage.setParams(seed=self.seed).fit_blocks, data)
        )
        return partial(self.fit, name, stage, data, begun)

    def decide(self, name: str, compute: Callable[[], T]) -> T:
        """A computed or resumed value: JSON values, arrays, settings and steps."""
        with self.progress.stage(name):
            if self.directory and self.directory.finished(name):
                return load_value(self.directory.scratch / name)
            value = compute()
            if self.directory:
                save_value(value, self.directory.scratch / name)
                self.directory.finish(name)
            return value

    def compute(self, name: str, data: Blocks) -> Blocks:
        """Cache the blocks now, and count the time under `name`."""
        with self.progress.stage(name):
            return data.compute()
