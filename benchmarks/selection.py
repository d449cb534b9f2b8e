"""Test accuracy of pca-ga's selection, beside other choices of as many components.

python benchmarks/selection.py TRAIN.parquet --test TEST.parquet [--set KEY=VALUE]...

Without --test, a fifth of TRAIN is held out: use that to choose settings.
"""

import argparse
from pathlib import Path

import numpy as np

from featboost_spark.core.block import LABEL, TEST
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.reading.corpus import read_corpus
from featboost_spark.engine.session import start_context
from featboost_spark.io.columns import Columns
from featboost_spark.recipes.context import FitContext
from featboost_spark.recipes.loading import load_recipe, parse_assignments
from featboost_spark.recipes.pca_ga.build import fit_all_components, selection_sample
from featboost_spark.stages.classifiers.estimator import classifier_for
from featboost_spark.stages.genetic.estimator import GeneticSelector
from featboost_spark.workflows.documents import load_documents

PAPER = Path(__file__).parents[1] / "conf" / "pca-ga-paper.toml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("--test")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--draws", type=int, default=3, help="random subsets to average")
    parser.add_argument("--master", default="local[2]")
    arguments = parser.parse_args()

    recipe, seed = load_recipe("pca-ga", parse_assignments(arguments.set)), arguments.seed
    context = start_context(arguments.master)
    train = read_corpus(Cluster(context), arguments.train, Columns())
    test = read_corpus(Cluster(context), arguments.test, Columns()) if arguments.test else None
    documents = load_documents(train, test, seed, recipe.test_share).blocks
    _, terms, pca, _ = fit_all_components(documents, recipe, FitContext(seed))
    whole, width = pca.step, pca.findings["components"]
    searched = selection_sample(pca.apply(terms), recipe)

    def selected(selector: GeneticSelector) -> np.ndarray:
        return selector.setParams(seed=seed).fit_blocks(searched).step.columns

    def accuracy(columns: np.ndarray) -> float:
        pca.step = whole.keep(columns)
        data = pca.apply(terms)
        classifier = classifier_for(recipe.classifier, recipe.training).fit_blocks(data)
        scored = classifier.apply(data.of(TEST)).collect("prediction", LABEL)
        return 100 * np.mean(scored["prediction"] == scored[LABEL])

    def show(name: str, *choices: np.ndarray) -> None:
        size, mean = len(choices[0]), np.mean([accuracy(columns) for columns in choices])
        print(f"{name:32}{size:10,}{1 - size / width:9.1%}{mean:10.2f}", flush=True)

    print(f"{'':32}{'components':>10}{'dropped':>9}{'accuracy':>10}")
    show("All", np.arange(width))
    ours = selected(GeneticSelector(recipe.genetic))
    show("Selector", ours)
    size, random = len(ours), np.random.default_rng(seed)
    show("Top by variance", np.arange(size))
    show("Random subset", *(random.permutation(width)[:size] for _ in range(arguments.draws)))
    paper = load_recipe(str(PAPER)).genetic
    show("Paper's search, held to that size", selected(GeneticSelector(paper, maxFeatures=size)))
    show("Paper's search", selected(GeneticSelector(paper)))
    context.stop()


if __name__ == "__main__":
    main()
