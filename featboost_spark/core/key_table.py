"""A hash table from 64-bit hashes to consecutive numbers."""

import numpy as np

from featboost_spark.core.compiled import compiled
from featboost_spark.core.lanes import prefetch

NO_KEY = 0
_LOOK_AHEAD = 16  # A large table's slots take this many look-ups to arrive from memory.


class KeyTable:
    """Numbers distinct keys in their order of first appearance. NO_KEY has the number -1."""

    def __init__(self, keys: np.ndarray) -> None:
        self.slots = np.zeros((1 << int(1.5 * len(keys) + 1).bit_length(), 2), np.uint64)
        self.numbers = np.empty(len(keys), np.int32)
        firsts = np.empty(len(keys), np.int64)
        self.firsts = firsts[
            : _probe(self.slots, np.require(keys, None, ["C", "W"]), self.numbers, firsts)
        ]

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Each key's number, or -1."""
        return find_keys(self.slots, keys)


@compiled
def find_keys(slots: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """`KeyTable.find` for compiled callers, which pass the table's `slots`."""
    numbers = np.empty(len(keys), np.int32)
    _probe(slots, keys, numbers, np.empty(0, np.int64))
    return numbers


@compiled
def _probe(slots: np.ndarray, keys: np.ndarray, numbers: np.ndarray, firsts: np.ndarray) -> int:
    """Look each key up. Where `firsts` has room, add the absent ones and count them."""
    mask, added = np.uint64(len(slots) - 1), 0
    for at, key in enumerate(keys):
        ahead = keys[min(at + _LOOK_AHEAD, len(keys) - 1)]
        prefetch(slots, 2 * np.int64((ahead >> np.uint64(24)) & mask))
        slot = (key >> np.uint64(24)) & mask
        while slots[slot, 0] != key and slots[slot, 0] != NO_KEY:
            slot = (slot + np.uint64(1)) & mask
        if len(firsts) and slots[slot, 0] != key:
            firsts[added] = at
            added += 1
            slots[slot, 0], slots[slot, 1] = key, added
        numbers[at] = np.int32(slots[slot, 1]) - 1
    return added
