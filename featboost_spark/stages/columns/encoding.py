"""The encoders of the columns beside the text, fitted on a sample and without labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.block import KEY, SIDE, Block, stack
from featboost_spark.core.hashing import draw
from featboost_spark.engine.blocks import Blocks
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.columns.reading import Part, Reading, choose_reading
from featboost_spark.stages.columns.settings import ColumnSettings
from featboost_spark.stages.columns.steps import Bands, Categories, CentredVector, ColumnEncoder

_SAMPLE_ROWS, _SAMPLE_VALUES = 50_000, 20_000_000
_MOST_KNOTS = 32
_DAY = 86_400


def sample_columns(data: Blocks, names: Sequence[str]) -> dict[str, pa.Array]:
    """The named columns of a bounded sample of the blocks' rows."""
    sizes = data.reduce(lambda block: block[SIDE].select(names).nbytes // 8)
    share = min(_SAMPLE_ROWS / data.count(), _SAMPLE_VALUES / max(sizes, 1))

    def drawn(block: Block) -> list[pa.Table]:
        # By the row's place and not by its text, of which there may be few.
        return [
            block[SIDE].select(names).filter(draw(block[KEY].view(np.uint64), "columns") < share)
        ]

    table = stack(data.reduce(drawn))
    return {name: table[name].combine_chunks() for name in names}


def fit_encoders(
    name: str, cells: pa.Array, settings: ColumnSettings, most: int | None = None
) -> list[ColumnEncoder]:
    """A column's own encoder, of at most `most` features; then others that validation may add.

    Those are a date's weekday, month and hour, and whole numbers as categories, which they may be.
    """
    reading = choose_reading(name, cells, settings)
    room = max((most or settings.most_categories + 2) - 2, 1)
    if reading.kind == "category":
        return [_categories(reading, cells, min(room, settings.most_categories))]
    if reading.kind == "vector":
        vectors, _ = reading.vectors(cells)
        if not vectors.size:
            raise FeatBoostError(f"The column {name!r} holds no vector. Leave it out.")
        mean = vectors.mean(axis=0)
        return [CentredVector(reading, mean, float(np.sqrt(vectors.var(axis=0).sum())) or 1.0)]

    numbers = reading.numbers(cells)
    numbers = numbers[~np.isnan(numbers)]
    knots = np.unique(numbers) if len(numbers) else np.zeros(1)
    count = min(int(np.clip(np.sqrt(len(numbers)) / 2, 6, _MOST_KNOTS)), room)
    are_codes = count < len(knots) <= min(room, len(numbers) / 5) and not (knots % 1).any()
    if len(knots) > count:
        knots = np.unique(np.quantile(numbers, np.linspace(0, 1, count), method="nearest"))
    others = [replace(reading, kind="category")] * are_codes
    if reading.kind == "date":
        parts: list[Part] = ["weekday", "month", "hour"]
        others = [replace(reading, part=part) for part in parts[: 2 + bool((numbers % _DAY).any())]]
    return [Bands(reading, knots), *(_categories(other, cells, room) for other in others)]


def _categories(reading: Reading, cells: pa.Array, most: int) -> Categories:
    """A value that is seen once teaches nothing, and would put single rows into the model."""
    values, counts = pc.value_counts(reading.categories(cells).drop_null()).flatten()
    table = pa.table({"value": values, "rows": counts}).filter(pc.greater(counts, 1))
    ranked = table.sort_by([("rows", "descending"), ("value", "ascending")])
    return Categories(reading, ranked["value"][:most].combine_chunks())
