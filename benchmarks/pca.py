"""PCA of a corpus's TF-IDF, beside MLlib's on the same cached DataFrame.

python benchmarks/pca.py TEXTS.parquet [--components 300] [--exact] [--limit SECONDS]
"""

import argparse
import os
import sys
import threading
import time

import psutil
import pyarrow as pa
from pyspark import SparkContext
from pyspark.ml.feature import PCA
from pyspark.sql import DataFrame, SparkSession

from featboost_spark.core.vectors import from_vectors
from featboost_spark.engine.session import start_context
from featboost_spark.engine.transport import frame_tables
from featboost_spark.stages.pca.estimator import PrincipalComponents
from featboost_spark.stages.pca.steps import Projection
from featboost_spark.stages.terms.estimator import TermVectorizer
from featboost_spark.stages.tokens.estimator import WordTokenizer


def share_of_exact(frame: DataFrame, step: Projection) -> float:
    from sklearn.decomposition import PCA as Reference

    matrix = from_vectors(pa.concat_tables(frame_tables(frame).collect())[0].combine_chunks())
    variances = step.apply(matrix).var(axis=0, ddof=1, dtype=float)
    exact = Reference(len(variances), svd_solver="arpack").fit(matrix)
    return variances.sum() / exact.explained_variance_.sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", help="a Parquet file with a text column")
    parser.add_argument("--components", type=int, default=300)
    parser.add_argument("--ngrams", type=int, default=1, help="the longest run of words")
    parser.add_argument("--exact", action="store_true", help="compare with scikit-learn's variance")
    parser.add_argument("--limit", type=float, default=600, help="seconds for MLlib; 0 skips it")
    parser.add_argument("--memory", default="8g", help="the driver's heap, which MLlib needs")
    parser.add_argument("--master", default="local[2]")
    arguments = parser.parse_args()

    os.environ.update(
        SPARK_DRIVER_MEMORY=arguments.memory,
        SPARK_LOCAL_IP="127.0.0.1",
        PYSPARK_PYTHON=sys.executable,
    )
    # Started as for spark-submit: the product's quick-start JVM would slow MLlib's own loops.
    SparkContext._ensure_initialized()
    spark = SparkSession(start_context(arguments.master))
    texts = spark.read.parquet(arguments.texts).select("text")
    tokens = WordTokenizer().transform(texts.repartition(spark.sparkContext.defaultParallelism))
    vectorizer = TermVectorizer(minDf=2, ngramRange=(1, arguments.ngrams)).fit(tokens)
    frame = vectorizer.transform(tokens).select("features").cache()
    print(f"{frame.count():,} rows, {vectorizer.findings['kept']:,} columns", flush=True)

    start = time.perf_counter()
    model = PrincipalComponents(components=arguments.components).fit(frame)
    ours = time.perf_counter() - start
    print(f"FeatBoost {ours:8.1f} s, {model.findings['variance_share']:.2%} of the variance")
    if arguments.exact:
        ratio = share_of_exact(frame, model.step)
        print(f"That is {ratio:.2%} of what scikit-learn's exact solver captures")
    if not arguments.limit:
        return

    fitted = []
    peer = PCA(k=arguments.components, inputCol="features")
    thread = threading.Thread(target=lambda: fitted.append(peer.fit(frame)), daemon=True)
    start = time.perf_counter()
    thread.start()
    thread.join(arguments.limit)
    theirs = time.perf_counter() - start
    if fitted:
        share = sum(fitted[0].explainedVariance)
        print(f"MLlib     {theirs:8.1f} s, {share:.2%} of the variance: {theirs / ours:.0f} times")
    elif thread.is_alive():
        print(f"MLlib     {theirs:8.1f} s, unfinished: over {int(theirs / ours)} times", flush=True)
        # Its decomposition runs on the driver, where no job can be cancelled.
        for child in psutil.Process().children(recursive=True):
            child.kill()
        os._exit(0)


if __name__ == "__main__":
    main()
