"""What the experiments share: recipes, text that is read once, corpus sizes and folds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from featboost_spark.core.block import HASH, TEST, TRAIN
from featboost_spark.core.hashing import draw
from featboost_spark.core.progress import Progress
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.stage import Stage
from featboost_spark.errors import FeatBoostError
from featboost_spark.recipes.context import FitContext
from featboost_spark.recipes.loading import load_with_shared
from featboost_spark.recipes.settings import Recipe
from featboost_spark.stages.information_gain.estimator import InformationGainSelector
from featboost_spark.stages.information_gain.settings import InformationGainSettings
from featboost_spark.stages.tokens.estimator import PhraseExtractor, WordTokenizer
from featboost_spark.validation.folds import Folds
from featboost_spark.validation.scoring import score_test_rows
from featboost_spark.workflows.documents import Documents
from featboost_spark.workflows.experiments.plots import Axis
from featboost_spark.workflows.request import Request

BY_SIZE = Axis("size", "Documents", log=True)
_LEAST_DEFAULT_SIZE = 400


@dataclass
class Study:
    """One experiment's documents and options."""

    documents: Documents
    request: Request
    progress: Progress
    given_sizes: Sequence[int]
    folds: int
    recipes: Sequence[str]
    settings: Mapping[str, Any]
    _prepared: dict[str, Blocks] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.documents.blocks.target.classes:
            raise FeatBoostError("An experiment needs labelled documents. Name them with --label.")
        if self.documents.blocks.target.several:
            raise FeatBoostError("The papers' experiments need one label a document, not several.")

    @property
    def total(self) -> int:
        """The number of documents."""
        return self.documents.blocks.count()

    def sizes(self, halvings: int) -> list[int]:
        """Those given, or else the whole corpus, halved up to so many times."""
        if self.given_sizes:
            return sorted({min(size, self.total) for size in self.given_sizes})
        halved = [self.total >> times for times in range(halvings, 0, -1)]
        return [size for size in halved if size >= _LEAST_DEFAULT_SIZE] + [self.total]

    def recipe(self, source: str) -> Any:
        """The named recipe, under those of the experiment's settings that it has."""
        return load_with_shared(source, self.settings)

    def prepared(self, recipe: Any) -> Blocks:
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

    @property
    def context(self) -> FitContext:
        """For fitting a recipe, without checkpoints or progress of its own."""
        return FitContext(self.request.seed)

    def fit(self, stage: Stage, data: Blocks) -> Any:
        """The stage's model, under the experiment's seed."""
        return stage.setParams(seed=self.request.seed).fit_blocks(data)

    def score(self, predicted: Blocks) -> dict[str, float]:
        """The paper's four measures on the test rows."""
        scores = score_test_rows(predicted)
        if not scores:
            raise FeatBoostError("No test row has a label. Give labelled test rows, or --folds.")
        return {
            "precision": scores["macro_precision"],
            "recall": scores["macro_recall"],
            "micro_f": scores["accuracy"],  # The same, with one class a document.
            "macro_f": scores["macro_f1"],
        }

    def sample(self, data: Blocks, size: int) -> Blocks:
        """About `size` of the documents. A larger sample holds a smaller one."""
        # Under names of their own, these draws are independent of those that stages make.
        share = size / self.total
        return data if share >= 1 else data.where(lambda b: draw(b[HASH], "study size") < share)

    def split(self, data: Blocks, size: int, fold: int) -> Blocks:
        """That sample, with the fold as its test rows if there are folds."""
        sample = self.sample(data, size)
        return Folds(self.folds, "study folds").split(sample, fold) if self.folds else sample

    def trials(self, sizes: Sequence[int]) -> Iterator[dict[str, int]]:
        """Each size and fold with its row counts. All are checked before the first is run."""
        light, trials = self.documents.blocks.drop("text").compute(), []
        for size in sizes:
            for fold in range(self.folds or 1):
                rows = self.split(light, size, fold).counts.rows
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
        """A sentence that says how the figures were taken."""
        if self.folds:
            return f"Mean ± standard deviation over {self.folds} folds."
        return "One held-out split."


def recipe_names(sources: Sequence[str]) -> dict[str, str]:
    """Each source by the shortest name that tells them apart."""
    stems = {PurePath(source).stem: source for source in sources}
    return stems if len(stems) == len(set(sources)) else {source: source for source in sources}


def gain_selector(recipe: Recipe) -> InformationGainSelector:
    """Selection by information gain, validated with the recipe's SVM settings."""
    settings = InformationGainSettings(**recipe.training.model_dump())
    return InformationGainSelector(settings, outputCol="features")
