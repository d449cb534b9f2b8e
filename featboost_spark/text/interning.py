"""Numbering of distinct strings inside compiled scans, and its result as Arrow arrays.

A scan writes a string at the end of the pool and calls `intern`, which keeps it only if it is new.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from featboost_spark.core.compiled import compiled, inlined
from featboost_spark.core.lanes import eight_bytes
from featboost_spark.core.plain import Tokens

_FIRST_SLOTS = 256
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_FIRST_BYTES = (255 * np.tri(9, 8, -1, np.uint8)).view(np.uint64).ravel()  # Masks, by count.


class Interner(NamedTuple):
    """String i is pool[offsets[i]:offsets[i + 1]]. Only the used part of each array is touched."""

    pool: np.ndarray
    offsets: np.ndarray
    hashes: np.ndarray
    slots: np.ndarray  # An open-addressed table of string numbers; -1 is free.
    sizes: np.ndarray  # The strings so far, and the slots in use.


@compiled
def new_interner(most_bytes: int, most_strings: int) -> Interner:
    """An empty interner with room for so many bytes and strings."""
    slots = np.empty(8 * most_strings + _FIRST_SLOTS, np.int32)
    slots[:_FIRST_SLOTS] = -1
    offsets = np.empty(most_strings + 1, np.int32)
    offsets[0] = 0
    pool, hashes = np.empty(most_bytes + 8, np.uint8), np.empty(most_strings, np.uint32)
    return Interner(pool, offsets, hashes, slots, np.array([0, _FIRST_SLOTS], np.int64))


@compiled
def interner_for_tokens(text_bytes: int) -> Interner:
    """Room for any tokens of a text: lower case is up to half as long again."""
    return new_interner(2 * text_bytes + 8, text_bytes // 2 + 256)


@inlined
def pool_end(interner: Interner) -> int:
    """Where the next string is to be written."""
    return np.int64(interner.offsets[interner.sizes[0]])  # type: ignore[return-value]


@inlined
def _chunk(pool: np.ndarray, at: int, end: int) -> np.uint64:
    """Up to eight bytes from `at` on, without those from `end` on."""
    return eight_bytes(pool, at) & _FIRST_BYTES[min(end - at, 8)]


@inlined
def intern(interner: Interner, end: int) -> int:
    """The number of the string that lies between `pool_end` and `end`."""
    pool, offsets, hashes, slots, sizes = interner
    count, mask = sizes[0], sizes[1] - 1
    start = offsets[count]
    mixed = np.uint64(0)
    for at in range(start, end, 8):
        mixed = (mixed ^ (mixed >> np.uint64(29)) ^ _chunk(pool, at, end)) * _MULTIPLIER
    mixed = (mixed ^ (mixed >> np.uint64(29))) * _MULTIPLIER
    digest = np.uint32(mixed >> np.uint64(32))
    slot = digest & mask
    number = slots[slot]
    while number >= 0:
        if hashes[number] == digest and offsets[number + 1] - offsets[number] == end - start:
            shift, difference = offsets[number] - start, np.uint64(0)
            for at in range(start, end, 8):
                difference |= _chunk(pool, at, end) ^ _chunk(pool, at + shift, end + shift)
            if not difference:
                break
        slot = (slot + 1) & mask
        number = slots[slot]
    if number < 0:
        number = count
        slots[slot], hashes[count], offsets[count + 1], sizes[0] = count, digest, end, count + 1
        if 4 * count > mask:
            mask = 2 * mask + 1
            sizes[1] = mask + 1
            for slot in range(mask + 1):
                slots[slot] = -1
            for earlier in range(count + 1):
                slot = hashes[earlier] & mask
                while slots[slot] >= 0:
                    slot = (slot + 1) & mask
                slots[slot] = earlier
    return number


@compiled
def spellings(interner: Interner) -> tuple[np.ndarray, np.ndarray]:
    """A copy of the interned strings' bytes, and where each string starts and ends in them."""
    bounds = interner.offsets[: interner.sizes[0] + 1].copy()
    return interner.pool[: bounds[-1]].copy(), bounds


def string_lists(interner: Interner, numbers: np.ndarray, offsets: np.ndarray) -> pa.ListArray:
    """List i holds the strings numbers[offsets[i]:offsets[i + 1]]. Both arrays are int32."""
    return Tokens(offsets, numbers[: offsets[-1]].copy(), *spellings(interner)).standard()
