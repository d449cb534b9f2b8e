"""Fitness evaluations a second, beside sklearn-genetic-opt's on the same components and cores.

python benchmarks/fitness.py TRAIN.parquet

Both cross-validate least squares, start from random masks with half their bits on, and count each
distinct mask once. FeatBoost's time is the selector's whole fit on Spark. The peer takes only one
target, so it regresses on class numbers, which is less work than one-hot classes.
"""

import argparse
import time

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold
from sklearn_genetic import GAFeatureSelectionCV

from featboost_spark.core.block import LABEL
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.reading.corpus import read_corpus
from featboost_spark.engine.session import spark_context
from featboost_spark.io.columns import Columns
from featboost_spark.recipes.context import FitContext
from featboost_spark.recipes.loading import load_recipe
from featboost_spark.recipes.pca_ga.build import fit_all_components
from featboost_spark.stages.genetic.estimator import GeneticSelector
from featboost_spark.workflows.documents import load_documents


def show(name: str, evaluations: int, seconds: float, size: float) -> float:
    rate = evaluations / seconds
    print(
        f"{name:20}{evaluations:7,} masks of {size:.0f} in {seconds:5.1f} s: {rate:8.1f} a second"
    )
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", help="a file with text and label columns")
    parser.add_argument("--components", type=int, default=300)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--population", type=int, default=200)
    parser.add_argument("--generations", type=int, default=20)
    parser.add_argument("--peer-population", type=int, default=30)
    parser.add_argument("--peer-generations", type=int, default=3)
    arguments = parser.parse_args()

    recipe = load_recipe("pca-ga", {"pca.components": arguments.components})
    selector = GeneticSelector(
        start="random",
        startOff=0.5,
        maxShare=1,
        ridge=0,
        patience=None,
        folds=arguments.folds,
        population=arguments.population,
        generations=arguments.generations,
        bestParents=max(arguments.population // 5, 1),
        randomParents=arguments.population // 5,
    )
    with spark_context(f"local[{arguments.jobs}]") as context:
        documents = load_documents(read_corpus(Cluster(context), arguments.train, Columns())).blocks
        _, terms, pca, _ = fit_all_components(documents, recipe, FitContext())
        data = pca.apply(terms).compute()
        start = time.perf_counter()
        found = selector.fit_blocks(data).findings
        seconds = time.perf_counter() - start
        size = np.mean([generation["size"] for generation in found["history"]])
        ours = show("FeatBoost", found["evaluations"], seconds, size)
        rows = data.collect("features", LABEL)

    peer = GAFeatureSelectionCV(
        LinearRegression(),
        cv=KFold(arguments.folds),
        scoring="neg_mean_squared_error",
        population_size=arguments.peer_population,
        generations=arguments.peer_generations,
        n_jobs=arguments.jobs,
        refit=False,
        verbose=False,
    )
    start = time.perf_counter()
    peer.fit(rows["features"].astype(float), rows[LABEL])
    seconds = time.perf_counter() - start
    size = np.mean([sum(mask) for mask in peer.fitness_cache])
    theirs = show("sklearn-genetic-opt", len(peer.fitness_cache), seconds, size)
    print(f"{ours / theirs:.0f} times")


if __name__ == "__main__":
    main()
