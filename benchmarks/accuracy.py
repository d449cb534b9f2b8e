"""The default recipe's accuracy, beside scikit-learn's.

    python benchmarks/accuracy.py CORPUS... [--checks ...] [--encoder NAME] [--set KEY=VALUE]

Each CORPUS is a folder with train.parquet and test.parquet, which have `text` and `label`.
Figures are macro-F1 on the test rows, in per cent, unless their name says otherwise.

full      The run, with its width and its dense columns.
peers     scikit-learn's plain and tuned TF-IDF (see peers.py), on the visible text.
few       The run when only the first 200 training rows keep their labels, or five for each class
          if that is more; and plain TF-IDF on those rows.
refit     LinearSVC(C=0.5) on the run's written features, with the run's class weights.
shuffled  The validation accuracy reported for shuffled labels, beside always guessing the largest
          class and guessing at random.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from peers import fit_plain, fit_tuned
from sklearn.metrics import f1_score
from sklearn.svm import LinearSVC

import featboost_spark
from featboost_spark.engine.session import spark_context
from featboost_spark.recipes.loading import load_recipe, parse_assignments
from featboost_spark.text.markup import visible_text
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.run import run

FEW_LABELS, FEW_IN_A_CLASS = 200, 5
Figures = dict[str, float]


class Corpus:
    def __init__(self, folder: Path, scratch: Path, settings: dict) -> None:
        self.folder, self.out, self.settings = folder, scratch / "out", settings
        self.train, self.test = (
            pd.read_parquet(folder / f"{split}.parquet", columns=["text", "label"])
            for split in ("train", "test")
        )

    def run(self, labels=None) -> dict:
        train = self.out.with_name("train.parquet")
        (self.train if labels is None else self.train.assign(label=labels)).to_parquet(train)
        recipe = load_recipe("auto", {"baseline": False} | self.settings)
        test = str(self.folder / "test.parquet")
        return run(Request(str(train), str(self.out), test, recipe, overwrite=True))

    def peer(self, fit, rows: int | None = None) -> tuple[float, int]:
        """A peer's macro-F1 and width, trained on the first rows."""
        train, test = (
            part.assign(text=visible_text(pa.array(part.text)).field("text").to_pylist())
            for part in (self.train[:rows], self.test)
        )
        model = fit(train)
        return macro_f1(test.label, model.predict(test.text)), model[-1].n_features_in_


def macro_f1(labels, predictions) -> float:
    return 100 * f1_score(labels, predictions, average="macro")


def of_run(metrics: dict) -> Figures:
    found = metrics["findings"]["auto"]
    return {
        "macro-F1": 100 * metrics["macro_f1"],
        "accuracy": 100 * metrics["accuracy"],
        "features": metrics["features"],
        "dense": found["dense_columns"] + found["components"],
    }


def full(corpus: Corpus) -> Figures:
    return of_run(corpus.run())


def peers(corpus: Corpus) -> Figures:
    (plain, plain_width), (tuned, tuned_width) = map(corpus.peer, (fit_plain, fit_tuned))
    return {"plain": plain, "its features": plain_width, "tuned": tuned, "its terms": tuned_width}


def few(corpus: Corpus) -> Figures:
    labels = corpus.train.label
    count = max(FEW_LABELS, FEW_IN_A_CLASS * labels.nunique())
    metrics = corpus.run(labels.where(labels.index < count))
    guessed = metrics["findings"]["auto"].get("guessed_labels", 0)
    return of_run(metrics) | {"guessed": guessed, "plain": corpus.peer(fit_plain, count)[0]}


def refit(corpus: Corpus) -> Figures:
    metrics = corpus.run()
    train, test = (featboost_spark.read_features(corpus.out, s) for s in ("train", "test"))
    counts, power = Counter(train.labels), metrics["findings"]["auto"]["class_weight_power"]
    weights = {label: (max(counts.values()) / count) ** power for label, count in counts.items()}
    model = LinearSVC(C=0.5, class_weight=weights, dual=True, random_state=0)
    predictions = model.fit(train.matrix, train.labels).predict(test.matrix)
    return {"macro-F1": 100 * metrics["macro_f1"], "LinearSVC": macro_f1(test.labels, predictions)}


def shuffled(corpus: Corpus) -> Figures:
    metrics = corpus.run(np.random.default_rng(0).permutation(corpus.train.label))
    shares = corpus.train.label.value_counts(normalize=True)
    return {
        "validation accuracy": 100 * metrics["findings"]["auto"]["validation_accuracy"],
        "largest class": 100 * shares.max(),
        "uniform guess": 100 / len(shares),
    }


def main() -> None:
    checks = {check.__name__: check for check in (full, peers, few, refit, shuffled)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--checks", nargs="+", choices=checks, default=list(checks))
    parser.add_argument("--encoder")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    settings = {"encoder.model": arguments.encoder} | parse_assignments(arguments.set)
    with spark_context(), tempfile.TemporaryDirectory() as scratch:
        for name in arguments.checks:
            columns = defaultdict(list)
            for folder in arguments.corpora:
                figures = checks[name](Corpus(folder, Path(scratch), settings))
                show(name, folder.name, figures)
                for key, value in figures.items():
                    columns[key].append(value)
            show(name, "mean", {key: float(np.mean(values)) for key, values in columns.items()})


def show(check: str, corpus: str, figures: Figures) -> None:
    cells = "; ".join(f"{key} {round(value, 1):,}" for key, value in figures.items())
    print(f"{check:9}{corpus:9}{cells}", flush=True)


if __name__ == "__main__":
    main()
