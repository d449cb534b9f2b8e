"""A run's own split into training and test rows, by class and by whole units."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from featboost_spark.core.block import HASH, LABEL, LABEL_TEXT, SIDE, TRAIN, UNIT, Block
from featboost_spark.core.hashing import hash_table
from featboost_spark.core.target import Target
from featboost_spark.engine.blocks import Blocks, RowCounts
from featboost_spark.validation.holdout import BINS, choose_held_bins, holdout_bins, with_all_copies
from featboost_spark.validation.near_copies import STRATUM

_LEAST_SPLITTABLE_SHARE = 0.1
_LEAST_ROWS_TO_GIVE_WAY = 50


@dataclass(frozen=True)
class Split:
    """Blocks whose UNIT and roles are final."""

    blocks: Blocks
    separates_copies: bool
    """True where nearly all rows were a few templates, which then had to be split."""


def split_rows(data: Blocks, test_share: float, has_groups: bool) -> Split:
    """Hold out about this share of the training rows, from blocks with UNIT and STRATUM.

    Classes that are left without training rows leave the target.
    """
    target = data.target
    if not target:
        return Split(data.drop(STRATUM), False)
    counts = _bin_counts(data, has_groups)
    in_small_sets = counts[counts <= np.maximum(0.4 * counts.sum(axis=1), 1)[:, None]].sum()
    is_one_form = counts.sum() >= _LEAST_ROWS_TO_GIVE_WAY and (
        in_small_sets < _LEAST_SPLITTABLE_SHARE * counts.sum()
    )
    separates_copies = False
    if is_one_form and not has_groups:
        data = data.add(lambda b: {UNIT: _own_units(b), STRATUM: _own_strata(b, target)}, [])
        by_set, counts = counts, _bin_counts(data, has_groups)
        separates_copies = bool(np.count_nonzero(counts) > np.count_nonzero(by_set))
    held = choose_held_bins(counts, test_share, by_class=not has_groups)
    if held.any():
        data = data.hold_out(partial(_is_held, np.packbits(held, axis=1), has_groups))
        data = without_untrained_classes(data)
    return Split(data.drop(STRATUM), separates_copies)


def _own_units(block: Block) -> np.ndarray:
    """Rows with equal text and different columns are different rows."""
    return block[HASH] ^ hash_table(block[SIDE]) if SIDE in block.columns else block[HASH]


def _own_strata(block: Block, target: Target) -> np.ndarray:
    """Each row's stratum by its own label, and not by its set's."""
    if block.role != TRAIN:
        return block[STRATUM]
    return target.least(block[LABEL], np.arange(len(target)), len(target))


def _strata(block: Block, has_groups: bool) -> np.ndarray:
    """Groups span classes, so with them all rows are one stratum."""
    return block[STRATUM].astype(np.int64) * (not has_groups)


def _bin_counts(data: Blocks, has_groups: bool) -> np.ndarray:
    shape = (1 if has_groups else len(data.target) + 1, BINS)

    def count(block: Block) -> sparse.csr_matrix:
        cells = _strata(block, has_groups), holdout_bins(block[UNIT])
        return sparse.csr_matrix((np.ones(len(block), np.int64), cells), shape)

    return data.of(TRAIN).reduce(count).toarray()


def _is_held(packed: np.ndarray, has_groups: bool, block: Block) -> np.ndarray:
    bins = holdout_bins(block[UNIT])
    held = packed[_strata(block, has_groups), bins >> 3] >> (7 - (bins & 7)) & 1 > 0
    return held if has_groups or SIDE in block.columns else with_all_copies(held, block[HASH])


def without_untrained_classes(data: Blocks) -> Blocks:
    """The blocks under a target of only the classes that have training rows."""
    counts = data.counts
    trained = counts.class_counts > 0
    if trained.all():
        return data
    target = Target(
        [name for name, kept in zip(data.target.classes, trained, strict=True) if kept],
        data.target.several,
    )
    data = data.add(lambda block: {LABEL: target.encode(block[LABEL_TEXT])}, [])
    return replace(
        data, target=target, known_counts=RowCounts(counts.rows, counts.class_counts[trained])
    )
