"""Candidate search beside sparse_dot_topn, on one core: candidates.py CORPUS_FOLDER

The pool is every document of the folder's Parquet files, as TF-IDF words for the cosine and as
entities for the paper's weight. Times are CPU times and include building the indexes.
"""

import argparse
import math
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn

from featboost_spark.core.block import HASH, ID, KEY, Block
from featboost_spark.core.hashing import bucket, hash_strings
from featboost_spark.stages.candidates.ranking import Ranking, merge_answers
from featboost_spark.stages.candidates.settings import CandidateSettings
from featboost_spark.stages.candidates.shard import ROWS, Shard
from featboost_spark.stages.candidates.steps import compare_rankings
from featboost_spark.stages.tokens.steps import Phrases
from featboost_spark.text.phrase_model import shipped_weights


def search(matrix, hashes, queries, **options):
    """The ranking of the first rows, and the rate at which the whole pool would be searched."""
    settings = CandidateSettings(count=math.ceil(math.log2(len(hashes))), **options)
    count, keys = math.ceil(matrix.nnz / settings.shard_values), np.arange(len(hashes))
    pool = Block(0, "", {HASH: hashes, KEY: keys, ID: pa.array(keys), ROWS: matrix})
    parts = list(pool.split(bucket(hashes, count)))
    Shard.of(0, 1, [pool.take(keys[:100])], settings).search(pool.take(keys[:1]))  # Compiles.
    start = time.process_time()
    shards = [Shard.of(number, count, [part], settings) for number, part in parts]
    for shard in shards:
        shard.search(pool.take(keys[:1]))
    indexed = time.process_time()
    answers = [(keys[:queries], shard.search(pool.take(keys[:queries]))) for shard in shards]
    ranking = merge_answers(Ranking.empty(queries, settings.count, 0), answers)
    searching = (time.process_time() - indexed) / len(ranking.places)
    return ranking, 1 / (searching + (indexed - start) / len(hashes))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--queries", type=int, default=4000)
    arguments = parser.parse_args()
    texts = (
        pq.read_table(arguments.corpus, columns=["text"])["text"].combine_chunks().cast("string")
    )
    hashes, queries = hash_strings(texts), min(arguments.queries, len(texts))
    words = TfidfVectorizer(dtype=np.float32).fit_transform(texts.to_pylist())
    phrases = Phrases(shipped_weights()).apply(texts).to_pylist()
    entities = CountVectorizer(analyzer=list, min_df=2).fit_transform(phrases)

    transposed, count = words.T.tocsr(), math.ceil(math.log2(len(texts)))
    start = time.process_time()
    sp_matmul_topn(words[:queries], transposed, top_n=count + 1, sort=True)
    peer = queries / (time.process_time() - start)
    print(f"{len(texts):,} documents, {count} candidates\nsparse_dot_topn {peer:9,.0f} queries/s")
    for weight, matrix in (("cosine", words), ("paper", entities)):
        exact, rate = search(matrix, hashes, queries, weight=weight, search="exact")
        print(f"{weight:6} exact    {rate:9,.0f} queries/s {rate / peer:5.1f} x")
        pruned, rate = search(matrix, hashes, queries, weight=weight, search="pruned")
        found = compare_rankings(pruned, exact)
        print(
            f"{weight:6} pruned   {rate:9,.0f} queries/s {rate / peer:5.1f} x, "
            f"recall {found['recall']:.3f}, similarity {found['similarity_share']:.2%}"
        )


if __name__ == "__main__":
    main()
