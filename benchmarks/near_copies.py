"""Seconds to load a corpus, with and without the search for near copies.

    python benchmarks/near_copies.py INPUT... [--template]

Each INPUT is Parquet with `text` and `label`. --template makes every other row one filled-in form.
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from featboost_spark.core.block import COPY
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.reading.corpus import read_corpus
from featboost_spark.engine.session import spark_context
from featboost_spark.io.columns import Columns
from featboost_spark.workflows import documents

FORM = (
    "Dear customer {}, thank you for writing to us. We have received your request and will answer "
    "within two working days. Please quote the number {} whenever you contact our support team."
)


def with_template(source, folder):
    for part, batch in enumerate(ds.dataset(source).to_batches(columns=["text", "label"])):
        texts = batch["text"].to_pylist()
        texts[::2] = [FORM.format(f"c{part}x{at}", 7 * at) for at in range(0, len(texts), 2)]
        pq.write_table(
            pa.table({"text": texts, "label": batch["label"]}), folder / f"{part}.parquet"
        )
    return folder


def timed(context, source):
    with Cluster(context) as cluster:
        start = time.perf_counter()
        blocks = documents.load_documents(read_corpus(cluster, str(source), Columns())).blocks
        seconds = time.perf_counter() - start
        sets = blocks.collect(COPY)[COPY]
        return seconds, len(sets), len(sets) - len(np.unique(sets))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+", type=Path)
    parser.add_argument("--template", action="store_true")
    arguments = parser.parse_args()
    with spark_context("local[2]") as context:
        timed(
            context, Path(__file__).parents[1] / "examples" / "messages.csv"
        )  # Starts the workers.
        for source in arguments.inputs:
            with tempfile.TemporaryDirectory() as folder:
                given = with_template(source, Path(folder)) if arguments.template else source
                with mock.patch.object(documents, "find_near_copies", return_value=None):
                    plain, _, _ = timed(context, given)
                seconds, rows, copies = timed(context, given)
            print(
                f"{rows:,} rows, {copies:,} near copies: {seconds:.1f} s, "
                f"of which the search {seconds - plain:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
