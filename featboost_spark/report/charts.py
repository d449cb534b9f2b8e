"""Chart geometry in per cent of the frame, so that a chart stretches and its text does not."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from featboost_spark.report.evidence import FeatureMap

_TICK_GAP = 14  # Per cent. Nearer labels would overlap on a phone.
_MARGIN = 0.04


class Axis(NamedTuple):
    """A range of values, with the values and labels of its ticks."""

    low: float
    high: float
    ticks: list[tuple[float, str]]
    log: bool = False

    def at(self, value: float) -> float:
        """From 0 at the low end to 100 at the high end."""
        scale = math.log if self.log else float
        low, high = scale(self.low), scale(self.high)
        return round(100 * (scale(value) - low) / (high - low), 2)


class Chart(NamedTuple):
    """Two axes, and the points of each named line."""

    x: Axis
    y: Axis
    lines: dict[str, list[tuple[float, float]]]  # From the top left corner.


def linear_axis(values: Sequence[float], form: str = "f", least_step: float = 0) -> Axis:
    """Round ticks that span the values. `form` is "f" or "%"."""
    low, high = min(values), max(values)
    wanted = max((high - low) / 4, least_step) or abs(high) / 100 or 1
    power = 10 ** math.floor(math.log10(wanted))
    step = next(power * m for m in (1, 2, 5, 10) if power * m >= wanted * 0.999)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    if first == last:
        first, last = max(first - 1, min(first, 0)), last + (form != "%" or high < 1)
    digits = max(0, -math.floor(math.log10(step) + 1e-9) - 2 * (form == "%"))
    ticks = [(n * step, f"{n * step:z,.{digits}{form}}") for n in range(first, last + 1)]
    return Axis(first * step, last * step, ticks)


def line_chart(
    rows: Sequence[dict[str, Any]],
    x: str,
    series: dict[str, str],
    form: str = "f",
    log: bool = False,
) -> Chart:
    """One line for each name in `series`, which maps it to the rows' key. `log` ticks each row."""
    xs = [row[x] for row in rows]
    low, high = min(xs), max(xs)
    if log:
        across = Axis(low / 1.2, high * 1.2, [], log=True)
        for value in reversed(xs):
            if not across.ticks or across.at(across.ticks[-1][0]) - across.at(value) > _TICK_GAP:
                across.ticks.append((value, f"{value:,}"))
    else:
        ticks = linear_axis(xs, least_step=isinstance(low, int)).ticks
        across = Axis(low, high, [tick for tick in ticks if low <= tick[0] <= high])
    ys = [row[key] for key in series.values() for row in rows if math.isfinite(row[key])]
    up = linear_axis(ys or [0], form, least_step=all(isinstance(y, int) for y in ys))
    lines = {
        name: [(across.at(r[x]), round(100 - up.at(r[key]), 2)) for r in rows if r[key] in ys]
        for name, key in series.items()
    }
    return Chart(across, up, lines)


class Dots(NamedTuple):
    """A map's documents, and the middle of each of its classes."""

    dots: list[tuple[float, float, int]]  # With the place of its class among the map's, or -1.
    centres: list[tuple[float, float, int]]


def map_dots(feature_map: FeatureMap) -> Dots:
    """Far points are drawn nearer, or they would squeeze the rest into a corner."""
    points, labels, classes = feature_map.points, feature_map.labels, feature_map.classes
    offsets = points - np.median(points, axis=0)
    spread = np.maximum(np.median(abs(offsets), axis=0), offsets.std(axis=0) / 10)
    eased = np.arcsinh(offsets / np.maximum(2 * spread, 1e-9)) * [1, -1]
    shares = (eased - eased.min(axis=0)) / np.maximum(np.ptp(eased, axis=0), 1e-9)
    places = 100 * (_MARGIN + (1 - 2 * _MARGIN) * shares.astype(np.float64))
    colours = [classes.index(label) if label in classes else -1 for label in labels.tolist()]
    dots = [(x, y, c) for (x, y), c in zip(places.round(1).tolist(), colours, strict=True)]
    middles = {c: np.median(places[np.equal(colours, c)], axis=0) for c in set(colours) - {-1}}
    centres = [(round(x, 1), round(y, 1), c) for c, (x, y) in sorted(middles.items())]
    return Dots(sorted(dots, key=lambda dot: dot[2] >= 0), centres)
