import numpy as np
import pytest

from featboost_spark.core.block import HASH, KEY, LABEL, TRAIN, Block, in_order
from featboost_spark.core.target import Target
from featboost_spark.engine.blocks import Blocks
from featboost_spark.validation.ranking import RANK, collect_lowest, sorted_by_rank
from tests.helpers import dataset_of

RANDOM = np.random.default_rng(0)
HASHES = RANDOM.integers(700, size=1000).astype(np.uint64)
# Half of the rows tie, and copies rank alike.
RANKS = np.maximum(RANDOM.normal(size=700), 0)[HASHES]
ROWS = Block(
    0, TRAIN, {HASH: HASHES, RANK: RANKS, KEY: np.arange(1000), LABEL: np.zeros(1000, int)}
)


@pytest.fixture
def blocks(spark):
    parts = [Block(at, TRAIN, part.columns) for at, part in ROWS.split(np.arange(1000) % 7)]
    with Blocks(
        dataset_of(spark, parts), frozenset(ROWS.columns), Target(["a"]), 7
    ).scoped() as own:
        yield own


def test_sorted_blocks_are_in_order_and_of_even_size_despite_ties(blocks):
    found = sorted_by_rank(blocks, range_bytes=8000).dataset.collect()
    assert in_order(found)[KEY].tolist() == np.argsort(RANKS, kind="stable").tolist()
    assert [len(block) for block in found] == [250] * 4


def test_the_lowest_rows_hold_one_copy_of_each_text(blocks):
    expected = sorted(set(zip(RANKS, HASHES, strict=True)))[:400]
    assert collect_lowest(blocks, 400)[HASH].tolist() == [hashed for _, hashed in expected]
