"""The classifiers on a corpus's TF-IDF, beside MLlib's and scikit-learn's on the same features.

python benchmarks/classifiers.py CORPUS [--classifier NAME]... [--peer NAME]... [--task-bytes N]

CORPUS is a folder with train.parquet and test.parquet. Seconds are those of `fit` on one cached
DataFrame, after a warm-up on a few rows.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyspark import SparkContext
from pyspark.ml import Estimator, Pipeline
from pyspark.ml.classification import LinearSVC, OneVsRest
from pyspark.ml.feature import StringIndexer
from pyspark.sql import DataFrame, SparkSession
from sklearn import svm

from featboost_spark.core.vectors import Matrix, from_vectors
from featboost_spark.engine.session import start_context
from featboost_spark.engine.transport import frame_tables
from featboost_spark.stages.classifiers.estimator import CLASSIFIERS, classifier_for
from featboost_spark.stages.classifiers.settings import TrainingSettings
from featboost_spark.stages.terms.estimator import TermVectorizer
from featboost_spark.stages.tokens.estimator import WordTokenizer

PEERS = ("mllib", "sklearn", "sklearn-crammer-singer")


def featurise(spark: SparkSession, corpus: Path) -> list[DataFrame]:
    train, test = (
        spark.read.parquet(str(corpus / f"{part}.parquet"))
        .selectExpr("text", "label AS name")
        .repartition(spark.sparkContext.defaultParallelism)
        for part in ("train", "test")
    )
    indexer = StringIndexer(inputCol="name", outputCol="label", handleInvalid="skip")
    model = Pipeline(stages=[indexer, WordTokenizer(), TermVectorizer()]).fit(train)
    return [model.transform(part).select("features", "label").cache() for part in (train, test)]


def arrays(frame: DataFrame) -> tuple[Matrix, np.ndarray]:
    table = pa.concat_tables(frame_tables(frame).collect())
    return from_vectors(table["features"].combine_chunks()), table["label"].to_numpy()


def time_on_spark(name: str, estimator: Estimator, train: DataFrame, test: DataFrame) -> None:
    start = time.perf_counter()
    model = estimator.fit(train)
    seconds = time.perf_counter() - start
    show(name, seconds, model.transform(test).where("prediction = label").count() / test.count())


def show(name: str, seconds: float, accuracy: float) -> None:
    print(f"{name:32} {seconds:8.1f} s {accuracy:8.2%}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--classifier", action="append", choices=CLASSIFIERS, help="default: svm")
    parser.add_argument("--peer", action="append", choices=PEERS, default=[])
    parser.add_argument("--task-bytes", type=int, help="also train across shards of this size")
    parser.add_argument("--memory", default="8g", help="the driver's heap, which MLlib needs")
    parser.add_argument("--master", default="local[2]")
    arguments = parser.parse_args()

    os.environ.update(SPARK_DRIVER_MEMORY=arguments.memory, PYSPARK_PYTHON=sys.executable)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    # Started as for spark-submit: the product's quick-start JVM would slow MLlib's own loops.
    SparkContext._ensure_initialized()
    train, test = featurise(SparkSession(start_context(arguments.master)), arguments.corpus)
    rows, few = train.count(), train.limit(200).cache()
    print(f"{rows:,} training and {test.count():,} test rows", flush=True)

    for name in arguments.classifier or ["svm"]:
        classifier_for(name, TrainingSettings(rounds=2, most_iterations=2)).fit(few)
        time_on_spark(name, classifier_for(name, TrainingSettings()), train, test)
        if arguments.task_bytes:
            sharded = classifier_for(name, TrainingSettings(task_bytes=arguments.task_bytes))
            time_on_spark(f"{name}, across shards", sharded, train, test)
    for peer in arguments.peer:
        if peer == "mllib":
            binary = LinearSVC(regParam=1 / rows, standardization=False)  # The same C of 1.
            OneVsRest(classifier=binary.copy().setMaxIter(1)).fit(few)
            time_on_spark("MLlib OneVsRest(LinearSVC)", OneVsRest(classifier=binary), train, test)
            continue
        reference = svm.LinearSVC(multi_class="ovr" if peer == "sklearn" else "crammer_singer")
        training, start = arrays(train), time.perf_counter()
        reference.fit(*training)
        show(peer, time.perf_counter() - start, reference.score(*arrays(test)))


if __name__ == "__main__":
    main()
