"""Calibration, accepting and familiarity: probabilities.py CORPUS... [--few]

Each CORPUS is a folder with train.parquet and test.parquet, and perhaps offtopic.parquet. With
--few, only the first 200 training rows keep their labels, or five for each class if that is more.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

import featboost_spark
from featboost_spark.engine.session import spark_context
from featboost_spark.recipes.loading import load_recipe
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.run import run


def measure(folder, few, scratch):
    train, out = (
        pd.read_parquet(folder / "train.parquet", columns=["text", "label"]),
        scratch / "run",
    )
    if few:
        train.loc[max(200, 5 * train.label.nunique()) :, "label"] = None
    train.to_parquet(scratch / "train.parquet")
    recipe, test = load_recipe("auto", {"baseline": False}), folder / "test.parquet"
    metrics = run(
        Request(str(scratch / "train.parquet"), str(out), str(test), recipe, overwrite=True)
    )
    [at_95] = [row for row in metrics["automation"] if row["min_precision"] == 0.95]
    tested = pd.read_parquet(out / "predictions").query("split == 'test'")
    figures = {
        "macro-F1": metrics["macro_f1"],
        "calibration error": metrics["calibration_error"],
        "overconfidence": tested.probability.mean() - metrics["accuracy"],
        "accepted at 0.95": at_95["accepted_share"],
        "their precision": at_95["precision"],
        "share of the time": metrics["seconds"]["calibration"] / sum(metrics["seconds"].values()),
    }
    if (folder / "offtopic.parquet").exists():
        texts = pd.read_parquet(folder / "offtopic.parquet").text
        strange = featboost_spark.load(out).predictions(texts, min_precision=0.95).to_pandas()
        is_known = [True] * len(tested) + [False] * len(strange)
        figures["off-topic AUROC"] = roc_auc_score(
            is_known, [*tested.familiarity, *strange.familiarity]
        )
        figures["off-topic accepted"] = strange.accepted.mean()
    return {name: value for name, value in figures.items() if value is not None}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--few", action="store_true")
    arguments = parser.parse_args()
    with spark_context(), tempfile.TemporaryDirectory() as scratch:
        for folder in arguments.corpora:
            figures = measure(folder, arguments.few, Path(scratch)).items()
            print(
                f"{folder.name:10}",
                "; ".join(f"{name} {100 * value:.1f}" for name, value in figures),
                flush=True,
            )


if __name__ == "__main__":
    main()
