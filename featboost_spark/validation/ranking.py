"""Rows in the order of a rank: the first few on the driver, or all of them on the executors."""

import math
from collections.abc import Iterator

import numpy as np

from featboost_spark.core.block import HASH, KEY, Block, byte_size, stack_blocks
from featboost_spark.core.hashing import draw
from featboost_spark.engine.arranging import BLOCK_BYTES
from featboost_spark.engine.blocks import Blocks

RANK = "_rank"  # float64. The lowest comes first.

_SAMPLED_ROWS = 100_000  # They decide where one sorted range ends and the next begins.


def at_random(data: Blocks) -> Blocks:
    """The blocks with a RANK that is drawn from each row's hash."""
    return data.add(lambda block: {RANK: draw(block[HASH], "rank")}, [RANK])


def lowest_rows(rows: Block, count: int, distinct: str = HASH) -> Block:
    """The `count` rows of lowest RANK, in order, with one row for each value of `distinct`.

    Ties follow HASH, so merging the lowest rows of any parts gives the lowest of the whole.
    """
    order = np.lexsort((rows[HASH], rows[RANK]))
    firsts = np.unique(rows[distinct][order], return_index=True)[1]
    return rows.take(order[np.sort(firsts)[:count]])


def collect_lowest(data: Blocks, count: int, distinct: str = HASH) -> Block:
    """`lowest_rows` of all the blocks, on the driver, in one pass."""
    return data.reduce(
        lambda block: lowest_rows(block, count, distinct),
        lambda left, right: lowest_rows(stack_blocks([left, right]), count, distinct),
    )


def sorted_by_rank(data: Blocks, range_bytes: int = 4 * BLOCK_BYTES) -> Blocks:
    """All rows by RANK and then KEY, as blocks that are numbered in that order.

    Each task sorts one range of ranks, of about `range_bytes`. The input is cached.
    """
    share = _SAMPLED_ROWS / data.count()

    def survey(block: Block) -> list[tuple[int, np.ndarray]]:
        sampled = draw(block[KEY].astype(np.uint64), "ranges") < share
        return [(sum(map(byte_size, block.columns.values())), _sort_keys(block)[sampled])]

    sizes, samples = zip(*data.cache().reduce(survey), strict=True)
    sample = np.sort(np.concatenate(samples))
    ranges = math.ceil(sum(sizes) / range_bytes)
    starts = sample[np.arange(1, ranges) * len(sample) // ranges]

    def scatter(block: Block) -> Iterator[tuple[int, Block]]:
        return block.split(np.searchsorted(starts, _sort_keys(block), "right"))

    def sort(group: tuple[int, list[Block]]) -> Block:
        rows = stack_blocks(group[1])
        return rows.take(np.argsort(_sort_keys(rows)))

    blocks = data.dataset.flat_map(scatter).group(ranges).map(sort)
    return Blocks.in_order(blocks, data.columns, data.target)


def _sort_keys(block: Block) -> np.ndarray:
    """NumPy orders complex numbers by their real part, and then by their imaginary part."""
    return block[RANK] + 1j * block[KEY]
