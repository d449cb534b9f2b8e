"""Several labels a document, beside MLlib: several_labels.py CORPUS [--peer]

CORPUS is a folder with train.parquet and test.parquet, whose `label` is a list. Seconds are of the
whole process. With `synthetic` for CORPUS, 100,000 documents with 1,000 labels are made up.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from peers import ordinary_session
from side_by_side import FEATBOOST, measure


def mllib(folder):
    """MLlib's pipeline, with one LogisticRegression for each label."""
    from pyspark.ml import Pipeline, classification, feature
    from pyspark.sql import functions
    from sklearn.metrics import f1_score

    spark = ordinary_session()
    train, test = (spark.read.parquet(f"{folder}/{part}.parquet") for part in ("train", "test"))
    stages = [
        feature.RegexTokenizer(inputCol="text", outputCol="words", pattern=r"\W+"),
        feature.CountVectorizer(inputCol="words", outputCol="counts", minDF=2),
        feature.IDF(inputCol="counts", outputCol="weights"),
        feature.Normalizer(inputCol="weights", outputCol="features"),
    ]
    terms = Pipeline(stages=stages).fit(train := train.repartition(2))
    train, test = (
        terms.transform(rows).select("features", "label").cache() for rows in (train, test)
    )
    cells = []
    for (name,) in train.select(functions.explode("label")).distinct().collect():
        has = functions.array_contains("label", name).cast("double")
        model = classification.LogisticRegression(
            labelCol="has", regParam=1e-5, standardization=False
        )
        model = model.fit(train.withColumn("has", has))
        cells.append(model.transform(test).select(has, "prediction").collect())
    truth, predicted = np.array(cells).T
    print(
        json.dumps(
            {f"{way}_f1": f1_score(truth, predicted, average=way) for way in ("micro", "macro")}
        )
    )


def synthetic(folder):
    random, shares = np.random.default_rng(0), 1 / np.arange(10, 1010)
    for part, count in (("train", 100_000), ("test", 10_000)):
        labels = random.choice(1000, (count, 3), p=shares / shares.sum())
        own = np.repeat(labels, 5, axis=1) * 20 + random.integers(40, size=(count, 15))
        words = np.hstack([own, random.zipf(1.2, (count, 45)) % 50_000])
        texts = [" ".join(map("w{}".format, row)) for row in random.permuted(words, axis=1)]
        tags = [[f"t{label}" for label in set(row)] for row in labels.tolist()]
        pq.write_table(pa.table({"text": texts, "label": tags}), folder / f"{part}.parquet")
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--peer", action="store_true", help="also run MLlib")
    parser.add_argument("--stop-at", type=float, default=np.inf, help="times the run's seconds")
    parser.add_argument("--only-peer", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.only_peer:
        return mllib(arguments.corpus)
    with tempfile.TemporaryDirectory() as scratch:
        corpus, out = arguments.corpus, Path(scratch, "run")
        corpus = synthetic(Path(scratch)) if corpus == Path("synthetic") else corpus
        job = ["run", corpus / "train.parquet", "--test", corpus / "test.parquet", "--out", out]
        *cost, _ = measure([*FEATBOOST, *job, "--master", "local[2]"])
        results = {"FeatBoost": (*cost, json.loads((out / "metrics.json").read_text()))}
        if arguments.peer:
            peer = [sys.executable, __file__, corpus, "--only-peer"]
            *cost, printed = measure(peer, limit=arguments.stop_at * cost[0])
            if printed:
                results["MLlib"] = *cost, json.loads(printed.splitlines()[-1])
            else:
                print(f"MLlib was stopped unfinished at {cost[0]:.1f} s")
    for name, (seconds, memory, found) in results.items():
        print(
            f"{name:10}{seconds:7.1f} s {memory:5.1f} GB  micro-F1 {100 * found['micro_f1']:.1f}  "
            f"macro-F1 {100 * found['macro_f1']:.1f}  {found.get('features', '')}"
        )
    return None


if __name__ == "__main__":
    main()
