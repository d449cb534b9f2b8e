"""The product and its peers, one after another: side_by_side.py CORPUS_FOLDER [NAME]...

The folder holds train.parquet and test.parquet, or any Parquet parts, of which a fifth is held
out. Seconds are of the whole process. Memory is the peak sum of resident memory over its process
tree. Peers get the visible text of HTML for free; the product is given the raw pages.
Net of Spark's start and of imports, `python` counts `FeatBoost().fit` in a new, plain session.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow.compute as pc
import pyarrow.parquet as pq
from standalone import ROOT, SPARK_HOME, cluster, environment_with, submit_command

from featboost_spark.text.markup import visible_text

RECIPES = ["auto", "entity-cf", "pca-ga"]
AFTER_AUTO = ["transform", "predict", "evaluate", "explain"]
COMMANDS = [*AFTER_AUTO, "phrases", "audit", "suggest", "experiment", "train-vectors"]
INTERFACES = ["spark-submit", "python"]
PEERS = ["mllib", "plain", "tuned", "fasttext"]
EXECUTORS = ["1-executor", "2-executors"]  # Pinned to a core each, under a 2 GB driver.
ON_REQUEST = [*EXECUTORS, "train-chunker"]
ENCODER = "Xenova/all-MiniLM-L6-v2"
FEATBOOST = [sys.executable, "-m", "featboost_spark"]


def measure(command, others=(), limit=math.inf):
    """Seconds, peak gigabytes and standard output, which is None if the limit stopped it."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=output, stderr=errors, env=environment_with())
        while True:
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.25)
                break
            with suppress(psutil.Error):
                tree = [m for root in (process, *others) for m in (root, *root.children(True))]
                peak = max(peak, sum(member.memory_info().rss for member in tree))
            if (seconds := time.perf_counter() - start) > limit:
                for member in [*process.children(True), process]:
                    with suppress(psutil.Error):
                        member.terminate()
                return seconds, peak / 1e9, None
        seconds = time.perf_counter() - start
        output.seek(0), errors.seek(0)
        if status:
            raise subprocess.SubprocessError(errors.read()[-2000:] + output.read()[-2000:])
        return seconds, peak / 1e9, output.read()


def without_markup(paths, folder):
    for number, path in enumerate(paths):
        table = pq.read_table(path) if path.is_file() else None
        visible = table and visible_text(table["text"]).field("text")
        if table is None or visible.equals(table["text"].combine_chunks().cast("string")):
            yield path
        else:
            copy = folder / f"visible-{number}.parquet"
            pq.write_table(table.drop_columns("text").append_column("text", visible), copy)
            yield copy


def mostly_unlabelled(source, folder):
    table = pq.read_table(source, columns=["text", "label"])
    labels = pc.if_else(np.arange(len(table)) % 20 == 0, table["label"], None)
    pq.write_table(
        table.set_column(1, "label", labels), folder / "pool.parquet", row_group_size=10_000
    )
    return folder / "pool.parquet"


def contend(name, paths, folder, options, limit):
    out, master = folder / name, ["--master", "local[2]"]
    job = [paths[0], *(["--test", paths[1]] if paths[1:] else []), "--out", out, "--overwrite"]
    if name in [*PEERS, "python"]:
        given = paths if name == "python" else list(without_markup(paths, folder))
        peer = [sys.executable, ROOT / "benchmarks/peers.py", name, *given]
        *cost, printed = measure(peer, limit=limit)
        return *cost, printed and json.loads(printed.splitlines()[-1])
    if name in EXECUTORS:
        with cluster(Path(tempfile.mkdtemp(dir=folder)), int(name[0]), pinned=True) as (
            url,
            workers,
        ):
            cores = ["--total-executor-cores", name[0]]
            command = submit_command(url, "run", *job, "--recipe", options.recipe, options=cores)
            *cost, _ = measure(command, workers)
    elif name == "spark-submit":
        *cost, _ = measure([SPARK_HOME / "bin/spark-submit", *master, ROOT / "jobs/run.py", *job])
    else:
        new = [paths[-1], "--out", out, "--overwrite"]
        size = str(options.size)
        pool = name == "suggest" and mostly_unlabelled(paths[0], folder)
        arguments = {
            "transform": [name, folder / "auto", *new],
            "predict": [name, folder / "auto", *new],
            "evaluate": [name, folder / "auto", *new],
            "explain": [name, folder / "auto", "One short text to explain"],
            "phrases": [name, *new],
            "audit": [name, paths[0], *new[1:]],
            "suggest": [name, pool, "--count", "100", *new[1:]],
            "train-vectors": [name, paths[0], "--encoder", ENCODER, "--texts", size, *new[1:]],
            "train-chunker": [name, *options.conll, *new[1:]],
            "experiment": [name, "compare", *job, "--size", size],
        }.get(name, ["run", *job, "--recipe", name])
        # Without a master, a small job starts no JVM.
        small = name in (*AFTER_AUTO, "phrases", "train-chunker")
        *cost, _ = measure([*FEATBOOST, *arguments, *([] if small else master)])
    metrics = out / "metrics.json"
    return *cost, json.loads(metrics.read_text()) if metrics.exists() else {}


def main():
    usual = [*RECIPES, *COMMANDS, *INTERFACES, *PEERS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("names", nargs="*", help=", ".join(usual + ON_REQUEST))
    parser.add_argument("--recipe", default="auto", help="for the separate executors")
    parser.add_argument(
        "--size", type=int, default=1000, help="the documents that experiment and train-vectors use"
    )
    parser.add_argument("--conll", nargs="+", default=[], help="the files for train-chunker")
    parser.add_argument("--stages", action="store_true", help="also print seconds by stage")
    parser.add_argument(
        "--stop-at", type=float, default=math.inf, help="times auto's seconds, for peers"
    )
    arguments, limit = parser.parse_args(), math.inf
    paths = [arguments.corpus.resolve() / f"{part}.parquet" for part in ("train", "test")]
    paths = paths if paths[0].exists() else [arguments.corpus.resolve()]
    print(f"{arguments.corpus.name:14} seconds  net of start     GB   features  accuracy  macro-F1")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.names or usual:
            seconds, memory, found = contend(name, paths, Path(folder), arguments, limit)
            limit = seconds * arguments.stop_at if name == "auto" else limit
            if found is None:
                print(f"{name:14}{seconds:8.1f}, and stopped unfinished", flush=True)
                continue
            stages = found.get("seconds", {})
            net = f"{seconds - stages['start Spark']:.1f}" if "start Spark" in stages else ""
            net = f"{found['fit_seconds']:.1f}" if "fit_seconds" in found else net
            width = f"{found['features']:,}" if "features" in found else ""
            scores = [f"{100 * found[k]:10.1f}" for k in ("accuracy", "macro_f1") if found.get(k)]
            print(
                f"{name:14}{seconds:8.1f}{net:>14}{memory:7.1f}{width:>11}",
                *scores,
                sep="",
                flush=True,
            )
            if arguments.stages and stages:
                print("   ", ", ".join(f"{stage} {time:.1f}" for stage, time in stages.items()))


if __name__ == "__main__":
    main()
