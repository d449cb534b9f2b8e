"""`--time`: the latest rows are the test rows, and validation looks forward in time too."""

import numpy as np

from featboost_spark.core.block import SIDE, TRAIN, UNIT, Block
from featboost_spark.engine.blocks import Blocks
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.columns import listed
from featboost_spark.stages.columns.encoding import sample_columns
from featboost_spark.stages.columns.reading import as_texts, choose_reading
from featboost_spark.stages.columns.settings import ColumnSettings
from featboost_spark.validation.folds import FIRST_PERIOD, PERIODS
from featboost_spark.validation.splitting import without_untrained_classes


def split_by_time(data: Blocks, name: str, test_share: float, settings: ColumnSettings) -> Blocks:
    """Hold out the latest `test_share` of the training rows, by this column of SIDE.

    Each remaining row's UNIT becomes its period, from which `Folds` makes one forward fold. Rows
    of equal time stay together, and those without one count as the earliest.
    """
    if not data.target:
        raise FeatBoostError("--time orders the labelled rows, and there are none. Drop it.")
    cells = sample_columns(data.of(TRAIN), [name])[name]
    reading = choose_reading(name, cells, settings)
    times = reading.numbers(cells) if reading.kind in ("number", "date") else np.zeros(0)
    if len(np.unique(times[~np.isnan(times)])) < 2:
        raise FeatBoostError(
            f"--time needs dates or numbers that differ, and {name!r} holds "
            f"{listed(as_texts(cells).drop_null().unique()[:3].to_pylist())}."
        )

    def time_of(block: Block) -> np.ndarray:
        return np.nan_to_num(reading.numbers(block[SIDE][name].combine_chunks()), nan=-np.inf)

    times = np.sort(np.nan_to_num(times, nan=-np.inf))
    if test_share:
        cut = _start_of_latest(times, test_share)
        data = without_untrained_classes(data.hold_out(lambda block: time_of(block) >= cut))
        times = times[times < cut]
    starts = np.array([_start_of_latest(times, 1 - at / PERIODS) for at in range(1, PERIODS)])

    def period(block: Block) -> dict[str, np.ndarray]:
        return {
            UNIT: FIRST_PERIOD + np.searchsorted(starts, time_of(block), "right").astype(np.uint64)
        }

    return data.add(period, []).compute()


def _start_of_latest(ascending: np.ndarray, share: float) -> float:
    """The time from which on lies nearest this share of the rows, but never all of them."""
    starts, earlier = (part[1:] for part in np.unique(ascending, return_index=True))
    return starts[np.abs(1 - earlier / len(ascending) - share).argmin()] if len(starts) else np.inf
