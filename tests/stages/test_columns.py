import math
from dataclasses import replace
from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pytest

from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.columns.encoding import fit_encoders
from featboost_spark.stages.columns.reading import choose_reading
from featboost_spark.stages.columns.settings import ColumnSettings

DEFAULTS = ColumnSettings()
MARCH_13 = datetime(2024, 3, 13, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cells", "kind", "numbers"),
    [
        (["1,234.5", "$7", " -2e3 ", "NA", None], "number", [1234.5, 7, -2000, np.nan, np.nan]),
        (["1.234,5", "7,25 €", "12", ""], "number", [1234.5, 7.25, 12, np.nan]),
        ([1.5, None, math.inf], "number", [1.5, np.nan, np.nan]),
        (["2024-03-13", "2024-03-13T01:00:00+01:00"], "date", [MARCH_13] * 2),
        (["13/03/2024", "01/03/2024"], "date", [MARCH_13, MARCH_13 - 12 * 86400]),
        (["3/13/24", "3/1/24"], "date", [MARCH_13, MARCH_13 - 12 * 86400]),
        ([date(2024, 3, 13), None], "date", [MARCH_13, np.nan]),
        (["01234", "90210"], "category", None),
        ([True, False], "category", None),
        (["north", "7"], "category", None),
        (["[0.5, 1]", "[-1, 2]"], "vector", None),
    ],
)
def test_cells_are_typed_as_people_mean_them(cells, kind, numbers):
    reading = choose_reading("x", pa.array(cells), DEFAULTS)
    assert reading.kind == kind
    if numbers:
        np.testing.assert_array_equal(reading.numbers(pa.array(cells)), numbers)


def test_dates_with_either_part_first_are_refused_until_their_form_is_given():
    cells = pa.array(["01/02/2024", "03/04/2024"])
    with pytest.raises(FeatBoostError, match=r"01/02/2024.*columns.date_formats.when=%d/%m/%Y"):
        choose_reading("when", cells, DEFAULTS)
    reading = choose_reading("when", cells, ColumnSettings(date_formats={"When": "%m/%d/%Y"}))
    assert replace(reading, part="month").categories(cells).to_pylist() == ["Jan", "Mar"]


def test_skewed_numbers_spread_over_their_bands_and_text_equals_typed_cells():
    numbers = np.random.default_rng(0).lognormal(0, 5, 4000)
    [bands] = fit_encoders("x", pa.array(numbers), DEFAULTS)
    rows = bands.apply(pa.array([*numbers, 1e300, None])).toarray()
    np.testing.assert_allclose(rows[:-1, :-2].sum(axis=1), 1)
    assert rows[:, :-2].mean(axis=0).max() < 0.07
    assert (rows[-2, -2], rows[-1].sum(), rows[-1, -1]) == (1, 1, 1)
    np.testing.assert_allclose(
        bands.apply(pa.array(map(str, numbers.tolist()))).toarray(), rows[:-2]
    )


def test_rare_and_unseen_categories_share_a_feature():
    [found] = fit_encoders(
        "x", pa.array(["North", "north ", *map("id{}".format, range(5000))]), DEFAULTS
    )
    assert found.names == ["x=north", "x:other", "x:missing"]
    assert found.apply(pa.array(["NORTH", "id7", "new", None])).indices.tolist() == [0, 1, 1, 2]


def test_a_vector_of_another_length_is_refused():
    [found] = fit_encoders("x", pa.array([[1.0, 3.0], [3.0, 3.0], None]), DEFAULTS)
    assert found.apply(pa.array(["[1, 3]", None])).toarray().tolist() == [[-1, 0], [0, 0]]
    with pytest.raises(FeatBoostError, match="one length"):
        found.apply(pa.array([[1.0]]))
