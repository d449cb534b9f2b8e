"""Paired comparison of two models on the same labelled rows."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.special import bdtr

from featboost_spark.core.block import ID, LABEL_TEXT, TEST, Block
from featboost_spark.core.hashing import hash_strings
from featboost_spark.core.model import PREDICTION
from featboost_spark.core.target import SEPARATOR, Target, names_in
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.dataset import Dataset
from featboost_spark.errors import FeatBoostError

# Rows by (label, the first model's prediction, the second's), each as text. The tests need no more.
JointCounts = Counter[tuple[str, str, str]]

_MEASURES = ("accuracy", "macro_f1", "micro_f1")
_FEWEST_RESAMPLES, _MOST_RESAMPLES = 400, 2000
_DRAWS = 1_000_000  # Random numbers held at once. Resampling aims at this many in all.


def predictions_by_block(predicted: Blocks) -> Dataset[tuple[int, pa.Table]]:
    """For each block of test rows: its number, and a table of id hash, label and prediction."""
    target = predicted.target

    def table_of(block: Block) -> tuple[int, pa.Table]:
        names = target.decode(block[PREDICTION])
        joined = pc.binary_join(names, SEPARATOR) if target.several else names
        columns = [hash_strings(block[ID]), block[LABEL_TEXT], joined]
        return block.number, pa.table(columns, [ID, "label", "first"])

    return predicted.of(TEST).dataset.map(table_of)


def joint_counts(
    first: Dataset[tuple[int, pa.Table]], second: Dataset[tuple[int, pa.Table]], span: int = 1
) -> JointCounts:
    """The labelled rows of two `predictions_by_block`, counted by label and both predictions.

    Each `span` consecutive block numbers must hold the same rows, in order, on both sides.
    """

    def keyed(side: Dataset[tuple[int, pa.Table]]) -> Dataset[Any]:
        return side.map(lambda numbered: (numbered[0] // span, numbered))

    def count(joined: tuple[int, list[Any], list[Any]]) -> tuple[int, JointCounts | None]:
        key, *sides = joined
        if not all(sides):
            return key, None
        ours, theirs = (pa.concat_tables(table for _, table in sorted(side)) for side in sides)
        if not ours[ID].equals(theirs[ID]):
            return key, None
        names = ["label", "first", "second"]
        both = ours.append_column("second", theirs["first"]).drop_null()
        cells = both.group_by(names).aggregate([([], "count_all")]).to_pydict()
        triples = zip(*(cells[name] for name in names), strict=True)
        return key, Counter(dict(zip(triples, cells["count_all"], strict=True)))

    pairs = keyed(first).join(keyed(second), partitions=first.partitions)
    counts = pairs.map(count).reduce(lambda a, b: None if a is None or b is None else a + b)
    if counts is None:
        raise FeatBoostError(
            "The two runs read different rows from this input, so they cannot be compared. "
            "Name the columns for both with --text and --id."
        )
    return counts


def paired_test(counts: JointCounts, seed: int, several: bool = False) -> dict[str, Any]:
    """How far the first model is ahead of the second.

    Returns `wins` and `losses`, the rows that only the first or only the second gets right. For
    `accuracy`, `macro_f1` and, with `several` labels a row, `micro_f1`, it has the `difference`,
    its 95% bootstrap `interval` and a two-sided `p_value`. Accuracy's test is McNemar's exact one.
    The others swap the two predictions of rows at random, which is the same test for any measure.
    """
    cells = sorted(counts)
    rows = np.array([counts[cell] for cell in cells])
    names = {name for text in set(chain(*cells)) for name in names_in(text)}
    target = Target(sorted(names), several=True)
    labels, *predictions = (target.encode(pa.array(texts)) for texts in zip(*cells, strict=True))
    first, second = (_totals_by_cell(target, labels, predicted) for predicted in predictions)
    first_totals, second_totals = rows @ first, rows @ second
    observed = _measures(first_totals) - _measures(second_totals)

    random, differs = np.random.default_rng(seed), ~target.is_right(*predictions)
    moved_by_swap = (second - first)[differs]
    resampled, swapped = [], []
    for size in _batches(len(cells)):
        drawn = random.multinomial(rows.sum(), rows / rows.sum(), size)
        resampled.append(_measures(drawn @ first) - _measures(drawn @ second))
        moved = random.binomial(rows[differs], 0.5, (size, differs.sum())) @ moved_by_swap
        swapped.append(_measures(first_totals + moved) - _measures(second_totals - moved))
    intervals = np.quantile(np.hstack(resampled), [0.025, 0.975], axis=1).T
    as_large = abs(np.hstack(swapped)) >= abs(observed[:, None]) - 1e-12
    p_values = (as_large.sum(axis=1) + 1) / (as_large.shape[1] + 1)

    ours, theirs = (target.is_right(labels, predicted) for predicted in predictions)
    wins, losses = int(rows[ours & ~theirs].sum()), int(rows[theirs & ~ours].sum())
    p_values[0] = min(1.0, 2 * bdtr(min(wins, losses), wins + losses, 0.5))
    return {"wins": wins, "losses": losses} | {
        name: {
            "difference": float(observed[at]),
            "interval": intervals[at].tolist(),
            "p_value": float(p_values[at]),
        }
        for at, name in enumerate(_MEASURES if several else _MEASURES[:2])
    }


def _totals_by_cell(
    target: Target, labels: sparse.csr_matrix, predictions: sparse.csr_matrix
) -> sparse.csr_matrix:
    """[cells, 2 * (1 + classes)]: what one row adds to some numerators, then to their denominators.

    The first of each half gives accuracy, and the others give each class's F1.
    """
    right = target.is_right(labels, predictions)[:, None]
    parts = right, 2 * labels.multiply(predictions), np.ones_like(right), labels + predictions
    return sparse.hstack(parts, format="csr", dtype=np.float64)


def _measures(totals: np.ndarray) -> np.ndarray:
    """[3, ...]: the _MEASURES, from sums [..., columns] of `_totals_by_cell`."""
    hits, sizes = np.split(totals, 2, axis=-1)
    ratios, hits, sizes = hits / np.maximum(sizes, 1), hits[..., 1:], sizes[..., 1:]
    macro = ratios[..., 1:].sum(-1) / np.maximum((sizes > 0).sum(-1), 1)
    return np.array([ratios[..., 0], macro, hits.sum(-1) / np.maximum(sizes.sum(-1), 1)])


def _batches(cells: int) -> Iterator[int]:
    """How many resamples to draw at a time."""
    at_once = max(_DRAWS // cells, 1)
    resamples = min(max(at_once, _FEWEST_RESAMPLES), _MOST_RESAMPLES)
    return (min(at_once, resamples - done) for done in range(0, resamples, at_once))


def headline_scores(scores: dict[str, Any]) -> dict[str, Any]:
    """What metrics.json keeps of a compared model's `score_test_rows`."""
    return {key: scores[key] for key in (*_MEASURES, "accuracy_interval")}
