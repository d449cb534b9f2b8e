"""The default recipe's accuracy, beside scikit-learn's.

    python benchmarks/accuracy.py CORPUS... [--checks full few shuffled]

Each CORPUS is a folder with train.parquet and test.parquet, which have `text` and `label`.

full      Macro-F1 of the run, of plain TF-IDF, and of LinearSVC(C=0.5) on the written features,
          with the run's class weights and with the square root of balanced ones.
few       Macro-F1 when only the first 200 training rows keep their labels.
shuffled  The validation accuracy reported for shuffled labels, beside always guessing the largest
          class and guessing at random.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import f1_score
from sklearn.svm import LinearSVC

import featboost_spark
from featboost_spark.engine.session import spark_context
from featboost_spark.recipes.loading import load_recipe
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.run import run

FEW_LABELS = 200
Figures = dict[str, float]


class Corpus:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder, self.out = folder, scratch / "out"
        self.train, self.test = (
            pq.read_table(folder / f"{split}.parquet", columns=["text", "label"])
            for split in ("train", "test")
        )
        self.labels = self.train["label"].to_pylist()

    def run(self, labels: list[str | None] | None = None, baseline: bool = False) -> dict:
        train = self.out.with_name("train.parquet")
        pq.write_table(
            pa.table({"text": self.train["text"], "label": labels or self.labels}), train
        )
        recipe = load_recipe("auto", {"baseline": baseline})
        test = str(self.folder / "test.parquet")
        return run(Request(str(train), str(self.out), test, recipe, overwrite=True))

    def refitted(self, class_weights: dict[str, float]) -> float:
        """Macro-F1 of scikit-learn's SVM on the last run's written features."""
        train, test = (featboost_spark.read_features(self.out, s) for s in ("train", "test"))
        model = LinearSVC(C=0.5, class_weight=class_weights, dual=True, random_state=0)
        predictions = model.fit(train.matrix, train.labels).predict(test.matrix)
        return 100 * f1_score(test.labels, predictions, average="macro")


def full(corpus: Corpus) -> Figures:
    metrics, counts = corpus.run(baseline=True), Counter(corpus.labels)
    power = metrics["recipe"]["training"]["class_weight_power"]
    largest, mean = max(counts.values()), counts.total() / len(counts)
    return {
        "features": metrics["features"],
        "budget": metrics["findings"]["auto"]["budget"],
        "accuracy": 100 * metrics["accuracy"],
        "macro-F1": 100 * metrics["macro_f1"],
        "plain": 100 * metrics["baseline"]["macro_f1"],
        "LinearSVC, same weights": corpus.refitted(
            {label: (largest / count) ** power for label, count in counts.items()}
        ),
        "LinearSVC, root of balanced": corpus.refitted(
            {label: (mean / count) ** 0.5 for label, count in counts.items()}
        ),
    }


def few(corpus: Corpus) -> Figures:
    kept = corpus.labels[:FEW_LABELS]
    metrics = corpus.run(kept + [None] * (len(corpus.labels) - len(kept)), baseline=True)
    counts = Counter(kept)
    power = metrics["recipe"]["training"]["class_weight_power"]
    weights = {label: (max(counts.values()) / count) ** power for label, count in counts.items()}
    return {
        "macro-F1": 100 * metrics["macro_f1"],
        "plain": 100 * metrics["baseline"]["macro_f1"],
        "LinearSVC, labelled rows alone": corpus.refitted(weights),
    }


def shuffled(corpus: Corpus) -> Figures:
    metrics = corpus.run(np.random.default_rng(0).permutation(corpus.labels).tolist())
    shares = np.array(metrics["class_counts"]) / len(corpus.labels)
    return {
        "validation accuracy": 100 * metrics["findings"]["auto"]["validation_accuracy"],
        "largest class": 100 * shares.max(),
        "uniform guess": 100 / len(shares),
    }


def main() -> None:
    checks = {check.__name__: check for check in (full, few, shuffled)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--checks", nargs="+", choices=checks, default=list(checks))
    arguments = parser.parse_args()
    with spark_context(), tempfile.TemporaryDirectory() as scratch:
        for name in arguments.checks:
            columns = defaultdict(list)
            for folder in arguments.corpora:
                figures = checks[name](Corpus(folder, Path(scratch)))
                show(name, folder.name, figures)
                for key, value in figures.items():
                    columns[key].append(value)
            show(name, "mean", {key: float(np.mean(values)) for key, values in columns.items()})


def show(check: str, corpus: str, figures: Figures) -> None:
    cells = "; ".join(f"{key} {round(value, 1):,}" for key, value in figures.items())
    print(f"{check:9}{corpus:9}{cells}", flush=True)


if __name__ == "__main__":
    main()
