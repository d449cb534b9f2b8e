"""Accuracy with columns beside the text, against scikit-learn: columns.py CORPUS

CORPUS is a folder with train.parquet and test.parquet. Each row's class becomes its own label
together with a flag that follows a skewed number, a category and a date, so it needs them all.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder
from sklearn.svm import LinearSVC

from featboost_spark.engine.session import spark_context
from featboost_spark.recipes.loading import load_recipe
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.run import run

NOISE = [f"noise{number}" for number in range(10)]


def with_columns(path, seed):
    rows, random = pd.read_parquet(path, columns=["text", "label"]), np.random.default_rng(seed)
    count = len(rows)
    rows["amount"], rows["desk"] = (
        random.lognormal(3, 2, count),
        random.choice([*"abcdefgh"], count),
    )
    rows["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        random.integers(365, size=count), "D"
    )
    urge = np.log(rows.amount) / 2 - 1.5 + (rows.desk < "c") + (rows.day.dt.weekday > 4)
    rows["label"] += np.where(urge + random.normal(0, 0.3, count) > 0.7, " urgent", " calm")
    for at, name in enumerate(NOISE):
        rows[name] = (
            random.normal(size=count) if at % 2 else random.integers(50, size=count).astype(str)
        )
    return rows


def scikit_learn(train, test):
    train, test = (rows.assign(weekday=rows.day.dt.weekday) for rows in (train, test))
    parts = [
        ("text", TfidfVectorizer(), "text"),
        ("bins", KBinsDiscretizer(20, quantile_method="linear"), ["amount"]),
        ("categories", OneHotEncoder(handle_unknown="ignore"), ["desk", "weekday"]),
    ]
    return (
        make_pipeline(ColumnTransformer(parts), LinearSVC())
        .fit(train, train.label)
        .score(test, test.label)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    train, test = (
        with_columns(corpus / f"{part}.parquet", at) for at, part in enumerate(("train", "test"))
    )
    print(f"ColumnTransformer {100 * scikit_learn(train, test):.1f}")
    with spark_context(), tempfile.TemporaryDirectory() as folder:
        source, out, tested = (f"{folder}/{name}" for name in ("a.parquet", "run", "b.parquet"))
        train.to_parquet(source), test.to_parquet(tested)
        request = Request(
            source, out, tested, load_recipe("auto", {"baseline": False}), overwrite=True
        )
        useful = ["amount", "desk", "day"]
        for name, side in (
            ("text alone", []),
            ("with the columns", useful),
            ("and ten of noise", useful + NOISE),
        ):
            print(f"{name} {100 * run(request.with_side(side, None))['accuracy']:.1f}", flush=True)


if __name__ == "__main__":
    main()
