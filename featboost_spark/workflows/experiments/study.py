"""What the experiments share: recipes, text that is read once, corpus sizes and folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np

from featboost_spark.errors import FeatBoostError
from featboost_spark.kernels.block import HASH, TEST, TRAIN, UNIT, Block
from featboost_spark.kernels.hashing import draw, fold_numbers
from featboost_spark.output.plots import Axis
from featboost_spark.recipe import Recipe, load_recipe
from featboost_spark.settings.base import Settings
from featboost_spark.settings.information_gain import InformationGainSettings
from featboost_spark.stages.base import Stage
from featboost_spark.stages.blocks import Blocks
from featboost_spark.stages.documents import Documents
from featboost_spark.stages.information_gain import InformationGainSelector
from featboost_spark.stages.tokens import PhraseExtractor, WordTokenizer
from featboost_spark.workflows.progress import Progress
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.training import score_test_rows

BY_SIZE = Axis("size", "Documents", log=True)
_LEAST_DEFAULT_SIZE = 400


@dataclass
class Study:
    documents: Documents
    request: Request
    progress: Progress
    given_sizes: Sequence[int]
    folds: int
    recipes: Sequence[str]
    _prepared: dict[str, Blocks] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.documents.classes:
            raise FeatBoostError("An experiment needs labelled documents. Name them with --label.")

    @property
    def total(self) -> int:
        return self.documents.blocks.count()

    def sizes(self, halvings: int) -> list[int]:
        """Those given, or else the whole corpus, halved up to so many times."""
        if self.given_sizes:
            return sorted({min(size, self.total) for size in self.given_sizes})
        halved = [self.total >> times for times in range(halvings, 0, -1)]
        return [size for size in halved if size >= _LEAST_DEFAULT_SIZE] + [self.total]

    def recipe(self, source: str) -> Recipe:
        return recipe_under(self.request, source)

    def prepared(self, recipe: Recipe) -> Blocks:
        """The documents with the recipe's tokens or phrases, computed once for all folds."""
        phrases = recipe.recipe == "entity-cf"
        stage = PhraseExtractor(recipe.phrases) if phrases else WordTokenizer(recipe.tokens)
        needs_text = recipe.recipe == "auto"  # For its budget.
        key = repr((stage.settings, needs_text))
        if key not in self._prepared:
            with self.progress.stage(stage.column("outputCol")):
                data = stage.apply(self.documents.blocks)
                self._prepared[key] = (data if needs_text else data.drop("text")).compute()
        return self._prepared[key]

    def fit(self, stage: Stage, data: Blocks) -> Any:
        return stage.setParams(seed=self.request.seed).fit_blocks(data)

    def score(self, predicted: Blocks) -> dict[str, float]:
        scores = score_test_rows(predicted, self.documents.classes)
        if not scores:
            raise FeatBoostError("No test row has a label. Give labelled test rows, or --folds.")
        return {
            "precision": scores["macro_precision"],
            "recall": scores["macro_recall"],
            "micro_f": scores["accuracy"],  # The same, with one class a document.
            "macro_f": scores["macro_f1"],
        }

    def sample(self, data: Blocks, size: int) -> Blocks:
        # Under names of their own, these draws are independent of those that stages make.
        share = size / self.total
        return data if share >= 1 else data.where(lambda b: draw(b[HASH], "study size") < share)

    def split(self, data: Blocks, size: int, fold: int) -> Blocks:
        sample = self.sample(data, size)
        return sample.hold_out(partial(_in_fold, fold, self.folds)) if self.folds else sample

    def trials(self, sizes: Sequence[int]) -> Iterator[dict[str, int]]:
        """Each size and fold with its row counts. All are checked before the first is run."""
        light, trials = self.documents.blocks.drop("text").compute(), []
        for size in sizes:
            for fold in range(self.folds or 1):
                rows = self.split(light, size, fold).census.rows
                if not rows[TRAIN] or not rows[TEST]:
                    raise FeatBoostError(
                        f"At {size:,} documents, a split has {rows[TRAIN]:,} training and "
                        f"{rows[TEST]:,} test rows. Use a larger --size, fewer --folds, more "
                        "groups, or a test_share above 0."
                    )
                counts = {"training_rows": rows[TRAIN], "test_rows": rows[TEST]}
                trials.append({"size": size, "fold": fold} | counts)
        light.release()
        for trial in trials:
            which = f", fold {trial['fold'] + 1}" if self.folds else ""
            with self.progress.stage(f"{trial['size']:,} documents{which}"):
                yield trial

    def describe_validation(self) -> str:
        if self.folds:
            return f"Mean ± standard deviation over {self.folds} folds."
        return "One held-out split."

    def release(self) -> None:
        while self._prepared:
            self._prepared.popitem()[1].release()


def recipe_under(request: Request, source: str) -> Recipe:
    """The named recipe, with whatever the request has set over its own recipe's settings."""
    shipped = dict(_set_values(load_recipe(request.recipe.recipe)))
    given = {
        key: value
        for key, value in _set_values(request.recipe)
        if key not in shipped or shipped[key] != value
    }
    return load_recipe(source, given)


def recipe_names(sources: Sequence[str]) -> dict[str, str]:
    """Each source by the shortest name that tells them apart."""
    stems = {PurePath(source).stem: source for source in sources}
    return stems if len(stems) == len(set(sources)) else {source: source for source in sources}


def gain_selector(recipe: Recipe) -> InformationGainSelector:
    settings = InformationGainSettings(**recipe.training.model_dump())
    return InformationGainSelector(settings, outputCol="features")


def _set_values(settings: Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name in settings.model_fields_set:
        value = getattr(settings, name)
        if isinstance(value, Settings):
            yield from _set_values(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _in_fold(fold: int, folds: int, block: Block) -> np.ndarray:
    return fold_numbers(block[UNIT], folds, "study folds") == fold
