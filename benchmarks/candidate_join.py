"""The join on keys on local[2]: candidate_join.py PARQUET... [--weight paper] [--count-at N...]

Rows are entities for the paper's weight and TF-IDF words for the cosine. Seconds and bytes cover
the whole stage: the shards, the keys, the search, and fetching and filling. The similarity is that
of about 400 documents, against the exact search, which is left out of the figures.

--count-at counts tasks and bytes for larger corpora, without running them. It sends one
real partition through the real layout, with each key's documents and askers scaled up.
"""

import argparse
import math
import pickle
import time
from dataclasses import replace
from unittest import mock

import numpy as np

from featboost_spark import (
    CandidateFilling,
    EntityVectorizer,
    PhraseExtractor,
    TermVectorizer,
    WordTokenizer,
)
from featboost_spark.core.block import HASH, ID, KEY, stack_blocks
from featboost_spark.engine.arranging import BLOCKS_IN_A_TASK, Size
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.reading.corpus import read_corpus
from featboost_spark.engine.session import spark_context
from featboost_spark.io.columns import Columns
from featboost_spark.stages.candidates import estimator, joins
from featboost_spark.stages.candidates.key_join import LEAST_TASKS_ALLOWED, Layout
from featboost_spark.stages.candidates.key_range import KEYS, listed_documents, with_keys
from featboost_spark.stages.candidates.ranking import Ranking
from featboost_spark.workflows.documents import load_documents


def rows_of(documents, weight):
    tokenizer, vectorizer = (
        (PhraseExtractor(inputCol="text"), EntityVectorizer(maxFeatures=100_000))
        if weight == "paper"
        else (WordTokenizer(inputCol="text"), TermVectorizer())
    )
    tokens = tokenizer.apply(documents).drop("text").compute()
    documents.release()
    rows = vectorizer.setParams(outputCol="features").fit_blocks(tokens).apply(tokens)
    rows = rows.select(HASH, KEY, ID, "features").compute()
    tokens.release()
    return rows


def spark_totals(context):
    """Seconds, shuffled bytes and tasks so far."""
    spark = context._jsc.sc()
    spark.listenerBus().waitUntilEmpty()
    driver = spark.statusStore().executorList(True).head()
    return np.array([time.perf_counter(), driver.totalShuffleWrite(), driver.totalTasks()])


def size_of(message):
    return len(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))


def count_at(documents, rows, model, text_bytes):
    """Tasks, and uncompressed bytes for each document, had the corpus so many documents."""
    step, growth = model.step, documents / rows.count()
    settings = step.settings.model_copy(update={"count": math.ceil(math.log2(documents))})
    homes = math.ceil(Size(documents, int(text_bytes * growth)).buckets() / BLOCKS_IN_A_TASK)
    shards = math.ceil(step.pool_values * growth / settings.shard_values)
    lengths = np.minimum(np.ceil(step.keys.lengths * growth), settings.postings).astype(np.int32)
    keys = replace(step.keys, lengths=lengths)

    sample = stack_blocks(rows.sample(documents // homes).reduce(lambda block: [block]))
    queries = with_keys(joins.queries_of(sample, "features"), keys, settings)
    askers = np.ceil(queries[KEYS].getnnz(axis=0) * homes).astype(np.int64)
    layout = Layout.of(askers, lengths, max(LEAST_TASKS_ALLOWED, homes, shards))
    sent = [part for _, part in layout.send_queries(queries)]
    answers = [(np.arange(len(p)), Ranking.empty(len(p), settings.count, 0)) for p in sent]

    [shard] = model.pool.take(1)
    row_bytes = size_of(listed_documents(shard, step.keys)) / len(shard.documents)
    spans = np.diff(layout.bounds.astype(int)) + 1
    asked = np.array_split(np.resize(shard.places, len(queries) * settings.count), shards)
    parts = {
        "queries": sum(map(size_of, sent)) / len(queries),
        "rankings": sum(map(size_of, answers)) / len(queries),
        # At most: no document is taken to be listed twice in a task, or fetched twice.
        "lists": ((lengths * spans).sum() * row_bytes + layout.tasks * shards * 1000) / documents,
        "fetched": size_of((asked[0], shard.fetch(asked[0]))) * shards / len(queries),
    }
    # The passes over the queries' partitions and over the shards, as the real runs count them.
    tasks = 10 * homes + 6 * shards + layout.tasks
    detail = ", ".join(f"{name} {size:,.0f}" for name, size in parts.items())
    print(
        f"  at {documents:,}: {tasks:,} tasks, {(queries[KEYS] @ lengths).mean():,.0f} pairs and "
        f"{sum(parts.values()):,.0f} bytes a document ({detail})"
    )


def measure(context, source, weight, pairs, sizes):
    with Cluster(context) as cluster:
        loaded = load_documents(read_corpus(cluster, source, Columns()))
        rows = rows_of(loaded.blocks, weight)
        stage = CandidateFilling(weight=weight, search="keys", pairs=pairs, idCol=ID)
        before = spark_totals(context)
        with mock.patch.object(estimator, "try_on_sample", return_value={}):
            model = stage.fit_blocks(rows)
        count = model.apply(rows).reduce(len)
        seconds, shuffled, tasks = spark_totals(context) - before
        sample = stack_blocks(rows.sample(400).reduce(lambda block: [block]))
        found = joins.try_on_sample(model.pool, model.step, joins.queries_of(sample, "features"))
        print(
            f"{weight}, {count:,} documents: {seconds:.1f} s and {tasks:.0f} tasks; "
            f"{1e6 * seconds / count:.0f} µs and {shuffled / count:,.0f} bytes a document; "
            f"similarity {found['similarity_share']:.1%}, recall {found['recall']:.2f}",
            flush=True,
        )
        for size in [count, *sizes]:
            count_at(size, rows, model, loaded.survey.learned.bytes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+")
    parser.add_argument("--weight", choices=["paper", "cosine"], default="paper")
    parser.add_argument("--pairs", type=int)
    parser.add_argument("--count-at", nargs="*", type=int, default=[], help="from the last input")
    arguments = parser.parse_args()
    with spark_context("local[2]") as context:
        for source in arguments.inputs:
            sizes = arguments.count_at * (source == arguments.inputs[-1])
            measure(context, source, arguments.weight, arguments.pairs, sizes)


if __name__ == "__main__":
    main()
