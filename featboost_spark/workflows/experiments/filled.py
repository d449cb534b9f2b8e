"""Entities before filling, after I-CF and after A-CF: the first paper's Figures 4 and 5."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from featboost_spark.core.block import HASH, LABEL, TRAIN, Block, stack_blocks
from featboost_spark.core.hashing import draw
from featboost_spark.core.vectors import Matrix, as_dense, class_presence
from featboost_spark.engine.blocks import Blocks, add_each
from featboost_spark.recipes.entity_cf.build import entity_vectorizer
from featboost_spark.stages.candidates.estimator import CandidateFilling
from featboost_spark.stages.inner_product.estimator import MAX_CELLS, InnerProductFilling
from featboost_spark.workflows.experiments import plots
from featboost_spark.workflows.experiments.results import Results, percent
from featboost_spark.workflows.experiments.study import Study

MOST_DOCUMENTS = 8000  # I-CF is quadratic.
POINTS_A_CLASS = 200
_ENTITIES, _FILLED = "entities", "filled"


def describe_filling(study: Study, size: int, results: Results) -> None:
    """Add the entities of each class, and two classes in three dimensions, to `results`."""
    recipe = study.recipe("entity-cf")
    sample = (
        study.sample(study.prepared(recipe), size)
        .without_test()
        .sample(MOST_DOCUMENTS, "study filling")
    )
    vectorizer = entity_vectorizer(recipe)
    vectorizer.setParams(
        maxFeatures=min(vectorizer.settings.max_features, MAX_CELLS // sample.count())
    )
    vocabulary = study.fit(vectorizer, sample)
    entities = vocabulary.apply(sample).drop("phrases").compute()
    labelled = entities.of(TRAIN)
    columns: dict[str, Any] = {"inputCol": _ENTITIES, "outputCol": _FILLED}
    spaces = {
        "B-CF": labelled.add(lambda block: {_FILLED: block[_ENTITIES]}, [_FILLED]),
        "I-CF": study.fit(InnerProductFilling(**columns), entities).apply(labelled),
        "A-CF": study.fit(CandidateFilling(recipe.candidates, **columns), entities).apply(labelled),
    }
    counts = sample.counts.class_counts
    ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    shares = np.zeros(len(counts))
    shares[ranked[:2]] = POINTS_A_CLASS / counts[ranked[:2]]
    surveys = {name: _survey(space, shares) for name, space in spaces.items()}
    entities.release()

    results.heading("Features in each class")
    results.say(
        f"Of the {vocabulary.findings['kept']:,} entities in {sample.count():,} documents, those "
        "that have a value in some document of the class."
    )
    labels = [study.documents.blocks.target.classes[index] for index in ranked]
    presence = {name: found[ranked] for name, (found, _) in surveys.items()}
    _features_by_class(labels, counts[ranked], presence, results)
    _two_classes(
        study.documents.blocks.target.classes,
        {n: rows for n, (_, rows) in surveys.items()},
        results,
    )


def _survey(space: Blocks, shares: np.ndarray) -> tuple[sparse.csr_matrix, Block]:
    """In one pass: each class's features, and the sampled rows of two classes."""
    presence, samples = space.reduce(partial(_survey_block, shares), add_each)
    return presence, stack_blocks(samples)


def _survey_block(shares: np.ndarray, block: Block) -> tuple[Any, ...]:
    drawn = draw(block[HASH], "study points") < shares[block[LABEL]]
    presence = class_presence(block[_FILLED], block[LABEL], len(shares))
    return presence, [block.select(_FILLED, LABEL).take(drawn)]


def _features_by_class(
    labels: list[str], counts: np.ndarray, presence: dict[str, sparse.csr_matrix], results: Results
) -> None:
    distinct = {name: found.getnnz(axis=1).tolist() for name, found in presence.items()}
    rows = [
        {"label": label, "space": name, "features": features, "features_a_document": mean}
        for name, found in presence.items()
        for label, features, mean in zip(
            labels, distinct[name], np.ravel(found.sum(axis=1)) / counts, strict=True
        )
    ]
    results.store("features_by_class", rows)
    results.table(["Class", *distinct], zip(labels, *distinct.values(), strict=True))
    figure = plots.by_class(labels, distinct, "Features")
    results.plot("features_by_class", "Features in each class", figure)


def _two_classes(classes: list[str], samples: dict[str, Block], results: Results) -> None:
    rows, apart = [], []
    for name, sample in samples.items():
        points, labels = _three_dimensions(sample[_FILLED]), sample[LABEL]
        rows += [
            {"space": name, "label": classes[label], "x": x, "y": y, "z": z}
            for label, (x, y, z) in zip(labels, points.tolist(), strict=True)
        ]
        apart.append([name, percent(_neighbour_agreement(points, labels))])
    results.store("two_classes", rows)
    results.heading("The two largest classes in three SVD dimensions")
    results.table(["Space", "Points whose nearest point is of their class (%)"], apart)
    results.plot("two_classes", "Two classes in three dimensions", plots.clouds(rows))


def _three_dimensions(rows: Matrix) -> np.ndarray:
    """The centred rows along their first singular vectors, by way of their small Gram matrix."""
    gram = as_dense(rows @ rows.T).astype(np.float64)
    gram = gram - gram.mean(axis=0) - gram.mean(axis=1)[:, None] + gram.mean()
    values, vectors = np.linalg.eigh(gram)
    points = (vectors * np.sqrt(values.clip(min=0)))[:, :-4:-1]
    points *= np.where(points.max(axis=0) >= -points.min(axis=0), 1, -1)
    return np.pad(points, [(0, 0), (0, 3 - points.shape[1])])


def _neighbour_agreement(points: np.ndarray, labels: np.ndarray) -> float:
    if len(points) < 2:
        return 1.0
    first, second = KDTree(points).query(points, 2)[1].T
    others = np.where(first == np.arange(len(points)), second, first)
    return float(np.mean(labels[others] == labels))
