"""Prediction beside fastText, after warm-up: prediction.py CORPUS_FOLDER RUN [--spark ROWS]

RUN is the output of `featboost run` on the folder's train.parquet. Tokenising is included. The
contenders take turns, and each figure is the best of the rounds; one text's is a median.
--spark also scores so many documents, the test rows repeated, from cached rows on local[2].
"""

import argparse
import statistics
import tempfile
import time
from functools import cache, partial

from peers import fast_text_labels, fit_fast_text, frames, ordinary_session
from threadpoolctl import threadpool_limits

import featboost_spark

ROUNDS = 7


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def in_process(contenders, texts):
    batches, singles = ({name: [] for name in contenders} for _ in range(2))
    for _ in range(ROUNDS):
        for name, predict in contenders.items():
            batches[name].append(seconds(predict, texts))
            singles[name].append(statistics.median(seconds(predict, [t]) for t in texts[:1000]))
    for name in contenders:
        rate, single = len(texts) / min(batches[name]), 1000 * min(singles[name])
        print(f"{name:10}{rate:9,.0f} texts/s, one text in {single:.3f} ms", flush=True)


@cache
def loaded_once(path):
    import fasttext

    return fasttext.load_model(path)


def on_spark(run, peer, names, texts, count):
    from pyspark.sql import functions

    spark = ordinary_session()
    for module in ("peers.py", "prediction.py"):
        spark.sparkContext.addPyFile(__file__.replace("prediction.py", module))
    given = spark.createDataFrame([(text,) for text in texts], ["text"])
    rows = spark.range(-(-count // len(texts)), numPartitions=8).crossJoin(given.hint("broadcast"))
    rows = rows.select("text").cache()
    model = featboost_spark.FeatBoostModel.from_run(run).setParams(featuresCol="")
    with tempfile.NamedTemporaryFile() as file:
        peer.save_model(path := file.name)

        @functions.pandas_udf("string")
        def fast_text(batch):
            import prediction  # By name, so that each worker keeps its model.

            return type(batch)(fast_text_labels(prediction.loaded_once(path), names, batch))

        contenders = {
            "featboost": lambda frame: model.transform(frame),
            "fasttext": lambda frame: frame.withColumn("prediction", fast_text("text")),
        }

        def score(name, frame):
            contenders[name](frame).groupBy("prediction").count().collect()

        total = rows.count()
        for name in contenders:
            score(name, given.repartition(2))
            print(f"{name:10}{seconds(score, name, rows):9.1f} s for {total:,} on Spark")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("run")
    parser.add_argument("--spark", type=int, metavar="ROWS")
    arguments = parser.parse_args()
    rows, held = frames(f"{arguments.corpus}/train.parquet", f"{arguments.corpus}/test.parquet")
    (peer, names), texts = fit_fast_text(rows), list(held.text)
    own = featboost_spark.load(arguments.run).predict
    with threadpool_limits(1):
        in_process({"featboost": own, "fasttext": partial(fast_text_labels, peer, names)}, texts)
    if arguments.spark:
        on_spark(arguments.run, peer, names, texts, arguments.spark)


if __name__ == "__main__":
    main()
