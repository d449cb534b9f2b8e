"""Rows in any order and partitioning to logical blocks, which follow their hashes alone."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from featboost_spark.core.block import (
    HASH,
    ID,
    KEY,
    LABEL,
    ROLES,
    SIDE,
    TEST,
    UNIT,
    Block,
    stack_blocks,
)
from featboost_spark.core.hashing import bucket, hash_rows, hash_table
from featboost_spark.core.target import Target
from featboost_spark.engine.blocks import Blocks, RowCounts
from featboost_spark.engine.dataset import Dataset

BLOCK_ROWS = 8192
BLOCK_BYTES = 8 << 20
BLOCKS_IN_A_TASK = 4
_SMALLEST_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class Size:
    """Some rows, and the bytes of their text. Sizes add up."""

    rows: int = 0
    bytes: int = 0

    def __add__(self, other: "Size") -> "Size":
        return Size(self.rows + other.rows, self.bytes + other.bytes)

    def buckets(self) -> int:
        """Enough to bound a block, a few more to share a small corpus, and easy to divide."""
        needed = max(self.rows / BLOCK_ROWS, self.bytes / BLOCK_BYTES)
        wanted = max(needed, min(8, self.bytes / _SMALLEST_BLOCK_BYTES), 1)
        return 2 ** math.ceil(math.log2(wanted)) if wanted <= 16 else 8 * math.ceil(wanted / 8)


def arrange(
    pieces: Dataset[Block],
    learned: Size,
    test: Size,
    target: Target,
    notes: Dataset[Block] | None = None,
    annotate: Callable[[Block, list[Block]], Block] = lambda block, notes: block,
) -> Blocks | None:
    """Shuffle blocks that hold HASH, UNIT and LABEL into cached blocks; None without any rows.

    Test rows are bucketed by their own size, so that they cannot move a training row. `notes`
    travel by their role and HASH as rows do, and `annotate` gets each bucket's rows with them.
    """
    buckets = {role: (test if role == TEST else learned).buckets() for role in ROLES}
    partitions = pieces.cluster.partitions_for(max(buckets.values()), BLOCKS_IN_A_TASK)

    def scatter(piece: Block) -> Iterator[tuple[tuple[str, int], Block]]:
        for number, part in piece.split(bucket(piece[HASH], buckets[piece.role])):
            yield (piece.role, number), part

    def assemble(group: tuple[Any, ...]) -> Iterator[tuple[Any, Block]]:
        (role, number), parts, own_notes = group
        rows = _in_hash_order(annotate(stack_blocks(parts), own_notes))
        # Only copies of one text can swell a bucket this far.
        for cut, block in rows.split(np.arange(len(rows)) // (2 * BLOCK_ROWS)):
            yield (ROLES.index(role), number, cut), block

    def place(key: tuple[str, int]) -> int:
        return key[1] * partitions // buckets[key[0]]

    grouped: Dataset[Any]
    if notes is None:
        grouped = pieces.flat_map(scatter).group(partitions, place).map(lambda group: (*group, []))
    else:
        grouped = pieces.flat_map(scatter).join(
            notes.flat_map(scatter), partitions=partitions, place=place
        )
    addressed = grouped.flat_map(assemble)
    return _numbered(addressed.cache(), target)


def _in_hash_order(block: Block) -> Block:
    # The id only orders rows that are alike in everything that is learned from.
    keys = [name for name in (HASH, LABEL, UNIT, ID) if name in block.columns]
    table = pa.table(
        {key: hash_rows(block[key]) if sparse.issparse(block[key]) else block[key] for key in keys}
    )
    if SIDE in block.columns:
        keys.insert(-1, SIDE)
        table = table.append_column(SIDE, [hash_table(block[SIDE])])
    return block.take(pc.sort_indices(table, [(key, "ascending") for key in keys]).to_numpy())


def _numbered(addressed: Dataset[Any], target: Target) -> Blocks | None:
    def entries(partition: int, blocks: Any) -> Iterator[tuple[Any, int, RowCounts, list[str]]]:
        for address, block in blocks:
            yield address, partition, RowCounts.of(block, target), list(block.columns)

    catalogue = sorted(addressed.map_partitions(entries).collect(), key=lambda e: e[0])
    if not catalogue:
        return None
    addresses, homes, tallies, columns = zip(*catalogue, strict=True)
    numbers = {address: number for number, address in enumerate(addresses)}

    def number_block(item: tuple[Any, Block]) -> Block:
        number, block = numbers[item[0]], item[1]
        keys = (number << 32) + np.arange(len(block), dtype=np.int64)
        return Block(number, block.role, block.columns | {KEY: keys})

    blocks = addressed.map(number_block)
    loads: Counter[int] = Counter()
    for home, counts in zip(homes, tallies, strict=True):
        loads[home] += sum(counts.rows.values())
    if max(loads.values()) > 1.3 * loads.total() / blocks.partitions + 2 * BLOCK_ROWS:
        spread = blocks.cluster.partitions_for(len(numbers), BLOCKS_IN_A_TASK)
        keyed = blocks.map(lambda block: (block.number, block))
        blocks = keyed.shuffle(spread).map(lambda pair: pair[1])
    total = sum(tallies[1:], tallies[0])
    return Blocks(blocks, frozenset([*columns[0], KEY]), target, len(numbers), total)
