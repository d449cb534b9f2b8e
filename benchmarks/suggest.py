"""Macro-F1 from three rounds of `featboost suggest`, beside as many random labels.

    python benchmarks/suggest.py CORPUS... [--seeds 0 1 2]

Each CORPUS is a folder with train.parquet and test.parquet, which have `text` and `label`. The
training rows start without labels, and get 200 in all, or five a class if that is more. Their
true labels fill in each sheet. A default run then learns from them and the unlabelled rows.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from featboost_spark.engine.session import spark_context
from featboost_spark.recipes.loading import load_recipe
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.run import run
from featboost_spark.workflows.suggest import suggest

ROUNDS = 3


def compare(corpus: Path, seed: int, scratch: Path) -> list[float]:
    """Macro-F1 in per cent, with suggested and with random labels."""
    rows = pq.read_table(corpus / "train.parquet", columns=["text", "label"])
    labels, numbers = rows["label"].to_numpy(), np.arange(len(rows))
    total, source = max(200, 5 * len(set(labels))), scratch / "train.parquet"
    recipe = load_recipe("auto", {"baseline": False})

    def request(known: np.ndarray, out: str, test: str | None = None) -> Request:
        given = pa.array(labels, pa.string(), mask=~np.isin(numbers, known))
        columns = {"id": numbers.astype(str), "text": rows["text"], "label": given}
        pq.write_table(pa.table(columns), source)
        return Request(str(source), str(scratch / out), test, recipe, seed=seed, overwrite=True)

    chosen = numbers[:0]
    for left in range(ROUNDS, 0, -1):
        suggest(request(chosen, "sheet"), count=(total - len(chosen)) // left)
        chosen = np.append(chosen, pq.read_table(scratch / "sheet")["id"].to_numpy().astype(int))
    drawn = np.random.default_rng(seed).choice(numbers, total, replace=False)
    test = str(corpus / "test.parquet")
    return [100 * run(request(known, "run", test))["macro_f1"] for known in (chosen, drawn)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    scores = np.zeros((len(arguments.corpora), len(arguments.seeds), 2))
    with spark_context(), tempfile.TemporaryDirectory() as scratch:
        for column, seed in enumerate(arguments.seeds):
            for row, corpus in enumerate(arguments.corpora):
                scores[row, column] = compare(corpus, seed, Path(scratch))
                show(f"{corpus.name}, seed {seed}", *scores[row, column])
    for corpus, own in zip(arguments.corpora, scores, strict=True):
        show(corpus.name, *own.mean(axis=0))
    show("mean", *scores.mean(axis=(0, 1)))


def show(title: str, suggested: float, random: float) -> None:
    figures = f"suggested {suggested:.1f}; random {random:.1f}; gain {suggested - random:+.1f}"
    print(f"{title:20}{figures}", flush=True)


if __name__ == "__main__":
    main()
