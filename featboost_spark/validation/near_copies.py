"""Sets of near copies, found on Spark in time linear in the number of documents.

Texts that share a key meet in one task, and each is checked against a few of the others. Every
text then joins the lowest node within MOST_LINKS matches of it, which cuts long chains. Given test
rows can join a set but never shape one, so they have no say in the folds.
"""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from featboost_spark.core.block import COPY, HASH, ROLES, TEST, TEXT, Block, stack, stack_blocks
from featboost_spark.core.compiled import without_allocation
from featboost_spark.core.hashing import distinct, draw
from featboost_spark.core.key_table import NO_KEY
from featboost_spark.engine.arranging import Size
from featboost_spark.engine.dataset import Dataset
from featboost_spark.validation.shingles import (
    KEYS,
    are_near_copies,
    find_boilerplate,
    sketch_texts,
)

MOST_LINKS = 4
STRATUM = "_stratum"  # int16: what a row's set is split by. The rarest class has 0.
UNLABELLED_STRATUM, TEST_STRATUM = 2046, 2047

# A node stands for a text in one stratum: 11 bits of stratum, then 53 bits of the text's hash.
_NODE, _ROOT, _OTHER, _KEYS, _SKETCH = "node", "root", "other", "keys", "sketch"
_HASH_BITS, _STRATUM_BITS = np.uint64(53), np.uint64(11)
_ROWS_A_TASK = 100_000
_LINK_SHARES_A_TASK = 8  # Links are far smaller than sketches.
_SAMPLE_ROWS, _SAMPLE_BYTES = 3000, 2_000_000  # For finding boilerplate.
_NEIGHBOURS = 8  # The texts of one key, on each side, that a text is checked against.


def find_near_copies(pieces: Dataset[Block], learned: Size, test: Size) -> Dataset[Block]:
    """Notes for `with_copies`, from blocks with TEXT, HASH and STRATUM.

    A note's role and HASH say which rows it concerns. Rows without near copies get none.
    """
    cluster = pieces.cluster
    boilerplate = cluster.share(_boilerplate(pieces, learned))
    tasks = math.ceil(KEYS * (learned.rows + test.rows) / _ROWS_A_TASK)
    parts = cluster.partitions_for(tasks, 2)
    link_parts = cluster.partitions_for(tasks, _LINK_SHARES_A_TASK)

    def by_key(piece: Block) -> Iterator[tuple[int, Block]]:
        nodes, firsts = np.unique(_nodes(piece), return_index=True)
        keys, sketches = sketch_texts(piece[TEXT].field("text"), boilerplate.value)
        columns = {HASH: piece[HASH], _KEYS: keys, _SKETCH: sketches}
        rows = Block(0, "", columns).take(firsts).with_columns({_NODE: nodes})
        owners, places = np.nonzero(rows[_KEYS])
        homes = (rows[_KEYS][owners, places] % np.uint64(parts)).astype(np.int64)
        for home, wanted in Block(0, "", {"row": owners}).split(homes):
            yield home, rows.take(wanted["row"][np.diff(wanted["row"], prepend=-1) > 0])

    def by_node(rows: Block) -> Iterator[tuple[int, Block]]:
        return rows.split((rows[_NODE] % np.uint64(link_parts)).astype(np.int64))

    met = pieces.flat_map(by_key).group(parts)
    links = met.map(lambda group: _links(stack_blocks(group[1]), group[0], parts))
    if tasks <= _LINK_SHARES_A_TASK:  # Rounds of tasks would take longer than the work.
        return links.in_one_partition().map_partitions(_in_one_task).flat_map(_as_notes)
    offers = links.cache().map(_first_offers)
    for _ in range(MOST_LINKS - 1):
        joined = links.flat_map(by_node).join(offers.flat_map(by_node), partitions=link_parts)
        offers = joined.map(lambda group: _passed_on(group[1], stack_blocks(group[2])))
    return offers.flat_map(_as_notes)


def with_copies(block: Block, notes: Sequence[Block]) -> Block:
    """The block with COPY, the HASH of the text that stands for each row's set, and its STRATUM."""
    copies, strata = block[HASH].copy(), block[STRATUM].copy()
    if notes:
        best, nodes = _best(stack_blocks(notes)), _nodes(block)
        places = np.searchsorted(best[_NODE], nodes).clip(max=len(best) - 1)
        found = best[_NODE][places] == nodes
        copies[found] = best[COPY][places[found]]
        strata[found] = best[_ROOT][places[found]] >> _HASH_BITS
    return block.with_columns({COPY: copies, STRATUM: strata})


def _boilerplate(pieces: Dataset[Block], size: Size) -> np.ndarray:
    share = min(_SAMPLE_ROWS / size.rows, _SAMPLE_BYTES / max(size.bytes, 1))

    def sampled(piece: Block) -> list[pa.Array]:
        firsts = np.unique(piece[HASH], return_index=True)[1]
        drawn = firsts[draw(piece[HASH][firsts], "boilerplate") < share]
        return [] if piece.role == TEST else [piece[TEXT].field("text").take(drawn)]

    return find_boilerplate(stack(pieces.flat_map(sampled).collect()))


def _nodes(block: Block) -> np.ndarray:
    return block[STRATUM].astype(np.uint64) << _HASH_BITS | block[HASH] >> _STRATUM_BITS


def _links(rows: Block, part: int, parts: int) -> Block:
    """The matches under this part's keys, as links from _NODE (with its HASH) to _OTHER."""
    rows = rows.take(np.unique(rows[_NODE], return_index=True)[1])
    keys = rows[_KEYS]
    owners, places = np.nonzero((keys != NO_KEY) & (keys % np.uint64(parts) == part))
    # Under one key, texts with the same other keys come together.
    ranks = np.empty(len(rows), np.int64)
    ranks[np.lexsort(keys.T[2::-1])] = np.arange(len(rows))
    order = np.lexsort((ranks[owners], keys[owners, places]))
    owners, sorted_keys = owners[order], keys[owners, places][order]
    is_test = rows[_NODE] >> _HASH_BITS == TEST_STRATUM
    matches, *scratch = np.full((3, len(owners)), -1)
    _match(sorted_keys, owners, rows[_SKETCH], is_test, matches, *scratch)
    pairs = distinct(owners[matches >= 0] << 32 | matches[matches >= 0])
    followers, leaders = pairs >> 32, pairs & 0xFFFFFFFF
    mutual = ~is_test[followers]
    sources = np.concatenate([leaders, followers[mutual]])
    others = rows[_NODE][np.concatenate([followers, leaders[mutual]])]
    return rows.select(_NODE, HASH).take(sources).with_columns({_OTHER: others})


@without_allocation
def _match(
    keys: np.ndarray,
    rows: np.ndarray,
    sketches: np.ndarray,
    is_test: np.ndarray,
    matches: np.ndarray,
    leaders: np.ndarray,
    leaders_before: np.ndarray,
) -> None:
    """For each of the sorted keys' rows, put a near copy under the same key in `matches`.

    A row that matches none of the last few unmatched rows becomes one of them. Test rows only
    look, both ways, among those.
    """
    count = 0
    for testing in (False, True):
        for at in range(len(keys)):
            if not testing:
                leaders_before[at] = count
            if is_test[rows[at]] != testing:
                continue
            first = max(leaders_before[at] - _NEIGHBOURS, 0)
            for leader in leaders[first : min(leaders_before[at] + _NEIGHBOURS, count)]:
                if keys[leader] == keys[at] and are_near_copies(
                    sketches[rows[at]], sketches[rows[leader]]
                ):
                    matches[at] = rows[leader]
                    break
            if matches[at] < 0 and not testing:
                leaders[count] = at
                count += 1


def _in_one_task(_: int, parts: Iterable[Block]) -> Iterator[Block]:
    """The offers after all the rounds."""
    if links := list(parts):
        offers = _first_offers(stack_blocks(links))
        for _ in range(MOST_LINKS - 1):
            offers = _passed_on(links, offers)
        yield offers


def _first_offers(links: Block) -> Block:
    """An offer tells a _NODE of a _ROOT that it may join, whose HASH is the offer's COPY."""
    own = Block(0, "", {_NODE: links[_NODE], _ROOT: links[_NODE], COPY: links[HASH]})
    return _best(stack_blocks([own, own.with_columns({_NODE: links[_OTHER]})]))


def _passed_on(links: list[Block], offers: Block) -> Block:
    """Each node's best offer, for itself and for the nodes that it is linked to."""
    best = _best(offers)
    passed = [
        best.take(best[_NODE].searchsorted(part[_NODE])).with_columns({_NODE: part[_OTHER]})
        for part in links
    ]
    return _best(stack_blocks([best, *passed]))


def _best(offers: Block) -> Block:
    """The lowest root for each node, in the order of the nodes."""
    order = np.lexsort((offers[_ROOT], offers[_NODE]))
    return offers.take(order[np.unique(offers[_NODE][order], return_index=True)[1]])


def _as_notes(offers: Block) -> Iterator[Block]:
    strata = (offers[_NODE] >> _HASH_BITS).astype(np.int64)
    roles = np.maximum(strata - UNLABELLED_STRATUM + 1, 0)
    for role, notes in offers.with_columns({HASH: offers[_NODE] << _STRATUM_BITS}).split(roles):
        yield Block(0, ROLES[role], notes.columns)
