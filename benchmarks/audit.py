"""How many wrong labels `featboost audit` finds, and how fast, beside cleanlab.

    python benchmarks/audit.py CORPUS... [--peer PYTHON] [--seed N]

Each CORPUS is a folder with train.parquet, which has `text` and `label`. One label in twenty is
drawn again at random. A tool's score is the share of the changed labels among its first rows, as
many as were changed. Seconds are those of the whole command. PYTHON is that of an environment with
cleanlab and pyarrow, and runs audit_peer.py.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

REDRAWN = 0.05


def spoil(corpus: Path, target: Path, seed: int) -> np.ndarray:
    """Write the training rows with some labels redrawn. Returns the changed rows' numbers."""
    rows = pq.read_table(corpus / "train.parquet", columns=["text", "label"])
    given, random = rows["label"].to_numpy(), np.random.default_rng(seed)
    drawn = random.choice(np.unique(given), len(given))
    labels = np.where(random.random(len(given)) < REDRAWN, drawn, given)
    ids = np.arange(len(given)).astype(str)
    pq.write_table(pa.table({"id": ids, "text": rows["text"], "label": labels}), target)
    return np.flatnonzero(labels != given)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--peer")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    commands = {"featboost": [sys.executable, "-m", "featboost_spark", "audit"]}
    if arguments.peer:
        commands["cleanlab"] = [arguments.peer, Path(__file__).with_name("audit_peer.py")]
    for corpus in arguments.corpora:
        with tempfile.TemporaryDirectory() as scratch:
            source = Path(scratch, "spoiled.parquet")
            changed = spoil(corpus, source, arguments.seed)
            for tool, command in commands.items():
                out, start = Path(scratch, tool), time.perf_counter()
                subprocess.run([*command, source, "--out", out], check=True, capture_output=True)
                seconds, ranked = time.perf_counter() - start, pq.read_table(out)
                # The peer writes one column of ids for each of its ways to rank.
                for name in (name for name in ranked.column_names if name.startswith("id")):
                    first = ranked[name].to_numpy()[: len(changed)].astype(int)
                    found = f"{np.isin(changed, first).mean():.1%} of {len(changed)}"
                    print(
                        f"{corpus.name:9}{tool + name[2:]:30}{found}; {seconds:.1f} s", flush=True
                    )


if __name__ == "__main__":
    main()
