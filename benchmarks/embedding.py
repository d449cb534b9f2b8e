"""Texts embedded a second on one core: the table, `--encoder`, and sentence-transformers.

    python benchmarks/embedding.py CORPUS... [--peer PYTHON]

Each CORPUS is a folder with train.parquet, which has `text`. PYTHON is an interpreter that has
sentence-transformers and pyarrow; by default this one. Every contender starts from raw strings,
and is timed in CPU seconds, at the best of three. The table reads whole texts and gives all its
384 values. Both encoders read the first 128 tokens, and the peer is also timed at its own default.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "RAYON_NUM_THREADS"], "1")

import pyarrow as pa
import pyarrow.parquet as pq

ENCODER, TEACHER = "Xenova/all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"
ENCODED_CHARACTERS, TABLE_TEXTS = 60_000, 10_000


def texts_of(corpus: str, few: bool) -> list[str]:
    texts = pq.read_table(f"{corpus}/train.parquet")["text"][:TABLE_TEXTS].to_pylist()
    usual = sum(min(len(text), 600) for text in texts) / len(texts)
    return texts[: int(ENCODED_CHARACTERS / usual)] if few else texts


def rate(embed, texts: list[str]) -> float:
    embed(texts[:4])
    seconds = []
    for _ in range(3):
        start = time.process_time()
        embed(texts)
        seconds.append(time.process_time() - start)
    return len(texts) / min(seconds)


def time_peer(corpus: str) -> None:
    from sentence_transformers import SentenceTransformer

    model, texts = SentenceTransformer(TEACHER, device="cpu"), texts_of(corpus, few=True)
    by_default = rate(model.encode, texts)
    model.max_seq_length = 128
    print(rate(model.encode, texts), by_default)


def compare(corpus: str, python: str) -> None:
    from featboost_spark.stages.encoder.settings import EncoderSettings
    from featboost_spark.stages.encoder.weights import load_encoder
    from featboost_spark.stages.meaning.table import shipped_table
    from featboost_spark.stages.tokens.settings import TokenSettings
    from featboost_spark.stages.tokens.steps import Words

    words, table = Words(TokenSettings(style="rich")), shipped_table()
    encoder = load_encoder(EncoderSettings(model=ENCODER))
    ours = {
        "table": rate(lambda t: table.apply(words.apply(pa.array(t))), texts_of(corpus, False)),
        "encoder": rate(lambda t: encoder.apply(pa.array(t)), texts_of(corpus, True)),
    }
    output = subprocess.check_output([python, __file__, corpus, "--as-peer"], text=True)
    peer, by_default = map(float, output.split()[-2:])
    cells = [f"{name} {speed:,.0f} ({speed / peer:,.1f} times)" for name, speed in ours.items()]
    cells.append(f"sentence-transformers {peer:,.0f}, and {by_default:,.0f} by default")
    print(f"{Path(corpus).name:9}{'; '.join(cells)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--peer", default=sys.executable)
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for folder in arguments.corpora:
        time_peer(folder) if arguments.as_peer else compare(folder, arguments.peer)
