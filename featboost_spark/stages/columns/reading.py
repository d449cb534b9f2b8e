"""What a column's cells are, and their values as numbers, categories, dates or vectors."""

import json
import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.tags import saved_as
from featboost_spark.core.vectors import as_dense, from_vectors
from featboost_spark.errors import FeatBoostError
from featboost_spark.io import values
from featboost_spark.io.columns import loose
from featboost_spark.stages.columns.settings import ColumnSettings, Kind

Part = Literal["", "weekday", "month", "hour"]

_NEARLY_ALL = 0.98
_ISO = "ISO8601"
_MISSING = pa.array(
    ["", "nan", "nat", "null", "none", "na", "n/a", "#n/a", "inf", "-inf", "\\n", "<na>"]
)
_UNITS = r"[\s\p{Sc}%'\x{a0}\x{202f}]"
_WITH_POINT = r"^[-+]?((\d{1,3}(,\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"
_WITH_COMMA = r"^[-+]?(\d{1,3}(\.\d{3})+|\d+)(,\d+)?$"
_DAY = 86_400
_DATE_PARTS = {"weekday": "%a", "month": "%b", "hour": "%H"}


@saved_as("column-reading")
@dataclass(frozen=True)
class Reading:
    """How one column is read. Cells of any type are taken, so that CSV and Parquet agree."""

    name: str
    kind: Kind
    format: str = ""  # A number's decimal mark, or a date's pattern.
    part: Part = ""  # Of a date, read as a category.

    @property
    def title(self) -> str:
        """What its features' names start with."""
        return f"{self.name}.{self.part}" if self.part else self.name

    def numbers(self, cells: pa.Array) -> np.ndarray:
        """float64[rows]: a number, or a date's seconds since 1970; NaN where there is none."""
        if self.kind == "date":
            return _seconds(cells, self.format)
        if pa.types.is_integer(cells.type) or cells.type == pa.float64():
            numbers = cells.cast(pa.float64(), safe=False)
        else:
            texts = pc.replace_substring_regex(as_texts(cells), _UNITS, "")
            has_comma = pc.match_substring_regex(texts, _WITH_COMMA if self.format == "," else "^$")
            # Typed numbers come with a point, whatever the run's own file had.
            has_comma = pc.and_(has_comma, _is_text(cells))
            swapped = pc.replace_substring(pc.replace_substring(texts, ".", ""), ",", ".")
            texts = pc.if_else(
                pc.match_substring_regex(texts, _WITH_POINT),
                pc.replace_substring(texts, ",", ""),
                None,
            )
            numbers = pc.if_else(has_comma, swapped, texts).cast(pa.float64())
        values = np.array(numbers.fill_null(np.nan))
        return np.where(np.isfinite(values), values, np.nan)

    def categories(self, cells: pa.Array) -> pa.StringArray:
        """Each cell's category, in lower case; null where there is none."""
        if self.part:
            seconds = self.numbers(cells)
            times = pa.array(
                np.nan_to_num(seconds).astype(np.int64), pa.timestamp("s"), mask=np.isnan(seconds)
            )
            return pc.strftime(times, _DATE_PARTS[self.part])
        texts = pc.utf8_lower(pc.utf8_trim_whitespace(values.strings(cells)))
        texts = pc.replace_substring_regex(texts, r"^(-?\d+)\.0+$", r"\1")
        return pc.if_else(pc.equal(texts, ""), None, texts)

    def vectors(self, cells: pa.Array, width: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """float64[rows that have a vector, width], and bool[rows] for which those are."""
        try:
            cells = cells if pa.types.is_nested(cells.type) else _from_json(as_texts(cells))
            present = np.array(cells.is_valid())
            if not present.any():
                return np.zeros((0, width or 0)), present
            if pa.types.is_struct(cells.type):
                rows = as_dense(from_vectors(cells.drop_null()))
            else:
                rows = np.array(
                    cells.drop_null().to_numpy(zero_copy_only=False).tolist(), np.float64
                )
            if rows.ndim != 2 or rows.shape[1] != (width or rows.shape[1]):
                raise ValueError(f"they are not all of length {width}")
        except (ValueError, TypeError, pa.ArrowException) as error:
            raise FeatBoostError(
                f"The column {self.name!r} must hold vectors of numbers, of one length ({error})."
            ) from None
        is_finite = np.isfinite(rows).all(axis=1)
        present[present] = is_finite
        return rows[is_finite], present


def as_texts(cells: pa.Array) -> pa.StringArray:
    """The cells as trimmed text, with null for whatever stands for a missing number or date."""
    texts = pc.utf8_trim_whitespace(values.strings(cells))
    return pc.if_else(pc.is_in(pc.utf8_lower(texts), _MISSING), None, texts)


def choose_reading(name: str, cells: pa.Array, settings: ColumnSettings) -> Reading:
    """The reading that suits a sample of a column, unless the settings name one.

    Dates that could have either the day or the month first are refused.
    """
    kind = {loose(key): kind for key, kind in settings.types.items()}.get(loose(name))
    pattern = {loose(key): form for key, form in settings.date_formats.items()}.get(loose(name))
    if pattern or pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return Reading(name, kind or "date", pattern or _ISO)
    if kind == "vector" or pa.types.is_nested(cells.type):
        return Reading(name, kind or "vector")
    if pa.types.is_floating(cells.type):
        return Reading(name, kind or "number")
    texts = as_texts(cells).drop_null()
    if kind == "category" or not len(texts):
        return Reading(name, "category")

    def share(pattern: str, among: pa.Array = texts) -> float:
        return pc.match_substring_regex(among, pattern).true_count / len(among)

    bare = pc.replace_substring_regex(texts, _UNITS, "")
    by_point, by_comma = share(_WITH_POINT, bare), share(_WITH_COMMA, bare)
    # Leading zeros mark codes, such as postcodes.
    if kind == "number" or (
        not kind and max(by_point, by_comma) >= _NEARLY_ALL and not share(r"^0\d")
    ):
        return Reading(name, "number", "," if by_comma > by_point else ".")
    if not kind and share(r"^\[\s*[-+.\d].*\]$") >= _NEARLY_ALL:
        return Reading(name, "vector")
    if (kind or share(r"\d\D.*\d\d|\d\d\D.*\d") >= _NEARLY_ALL) and (
        found := _date_pattern(name, texts)
    ):
        return Reading(name, "date", found)
    if kind:
        raise FeatBoostError(
            f"The column {name!r} has dates in no known form, such as {texts[0].as_py()!r}. "
            f"Give it with --set columns.date_formats.{name}=FORMAT."
        )
    return Reading(name, "category")


def _is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def _from_json(texts: pa.StringArray) -> pa.Array:
    return pa.array(
        [text and json.loads(text) for text in texts.to_pylist()], pa.list_(pa.float64())
    )


def _seconds(cells: pa.Array, pattern: str) -> np.ndarray:
    seconds = _parsed(as_texts(cells), pattern)
    if pattern != _ISO and np.isnan(seconds).any():  # As typed dates are, once they are text.
        return np.where(np.isnan(seconds), _parsed(as_texts(cells), _ISO), seconds)
    return seconds


def _parsed(texts: pa.StringArray, pattern: str) -> np.ndarray:
    import pandas as pd

    times = pd.to_datetime(texts.to_pandas(), format=pattern, errors="coerce", utc=True)
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()


def _date_pattern(name: str, texts: pa.StringArray) -> str | None:
    from pandas.tseries.api import guess_datetime_format

    def reads(pattern: str) -> bool:
        return bool(np.isfinite(_parsed(texts, pattern)).mean() >= _NEARLY_ALL)

    if reads(_ISO):
        return _ISO
    some = texts.take(np.arange(0, len(texts), max(len(texts) // 20, 1))).to_pylist()
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(text, first) for text in some for first in (False, True)}
    # pandas has no guess for years of two digits.
    guesses |= {f"%{a}{mark}%{b}{mark}%y" for a, b in ("dm", "md") for mark in "/.-"}
    patterns = sorted(filter(reads, filter(None, guesses)))
    for other in patterns[1:]:
        differing = np.flatnonzero(
            np.abs(_parsed(texts, patterns[0]) - _parsed(texts, other)) >= _DAY
        )
        if len(differing):
            raise FeatBoostError(
                f"The dates in {name!r}, such as {texts[differing[0]].as_py()!r}, could have the "
                f"day or the month first. Say which with --set 'columns.date_formats.{name}="
                f"{patterns[0]}' or '...={other}'."
            )
    return patterns[0] if patterns else None
