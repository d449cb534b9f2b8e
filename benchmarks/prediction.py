"""Prediction without a JVM beside the tuned peer, after warm-up: prediction.py CORPUS_FOLDER RUN

RUN is the output of `featboost run` on the folder's train.parquet.
"""

import statistics
import sys
import time

import numpy as np
from peers import fit_tuned, frames

import featboost_spark


def seconds(predict, texts):
    start = time.perf_counter()
    predict(texts)
    return time.perf_counter() - start


def main(corpus, run):
    rows, held = frames(f"{corpus}/train.parquet", f"{corpus}/test.parquet")
    tuned = fit_tuned(rows, costs=[0.3], weights=[None])  # The choice does not alter its speed.
    # In any other layout, scikit-learn copies all weights at each call.
    tuned[-1].coef_ = np.asfortranarray(tuned[-1].coef_)
    texts = list(held.text)
    for name, model in (("featboost", featboost_spark.load(run)), ("tuned", tuned)):
        batch = min(seconds(model.predict, texts) for _ in range(3))
        single = statistics.median(seconds(model.predict, [text]) for text in texts[:300])
        print(f"{name:10}{len(texts) / batch:9,.0f} texts/s, one text in {1000 * single:.2f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
