"""Which labelled rows are held out. It needs only counts by class and hash bin."""

import numpy as np

from featboost_spark.core.hashing import draw

BINS = 4096


def holdout_bins(units: np.ndarray) -> np.ndarray:
    """int16[rows]: which of the BINS each unit falls in. A bin is held out whole."""
    return (draw(units, "holdout") * BINS).astype(np.int16)


def choose_held_bins(counts: np.ndarray, share: float, by_class: bool) -> np.ndarray:
    """A mask over [classes, BINS] that holds about this share of each class, and never all of it.

    Groups span classes, so with them one choice of bins serves all classes.
    """
    strata = counts if by_class else counts.sum(axis=0, keepdims=True)
    totals = strata.sum(axis=1)
    if by_class:  # A text with too many copies to hold out must not send all others to the test.
        crowded = strata > np.maximum(2 * share * totals, 1)[:, None]
        strata = strata * ~crowded
        totals = strata.sum(axis=1)
    held, taken = np.zeros(strata.shape, bool), np.zeros(len(strata), np.int64)
    for place in np.flatnonzero(strata.any(axis=0)):
        rows = strata[:, place]
        comes_nearer = taken + rows / 2 < share * totals
        held[:, place] = (rows > 0) & comes_nearer & (taken + rows < totals)
        taken += rows * held[:, place]
    if not by_class and share and not taken.any() and np.count_nonzero(strata) > 1:
        held[0, np.argmin(np.where(strata[0], strata[0], np.inf))] = True
    return np.broadcast_to(held, counts.shape)


def with_all_copies(held: np.ndarray, sorted_hashes: np.ndarray) -> np.ndarray:
    """Hold a row only if every copy of its text is held, whatever their labels."""
    _, starts, copies = np.unique(sorted_hashes, return_index=True, return_counts=True)
    return np.repeat(np.logical_and.reduceat(held, starts), copies)
