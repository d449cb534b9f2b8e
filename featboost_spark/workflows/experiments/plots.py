"""The experiments' plots. matplotlib is imported on first use."""

from __future__ import annotations

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rows = Sequence[dict[str, Any]]

_MARKERS = "osD^vP*X<>"
_MOST_NAMED_CLASSES, _LONGEST_NAME = 30, 24


class Axis(NamedTuple):
    """A column of the plotted rows, with its title and what its values are multiplied by."""

    column: str
    title: str
    scale: float = 1
    log: bool = False


def curves(rows: Rows, x: Axis, panels: Sequence[Axis], series: str | None = None) -> Figure:
    """A panel for each axis and a line for each series. Repeated points show their spread."""
    across = 2 if len(panels) == 4 else len(panels)
    down = len(panels) // across
    figure = _figure(4.2 * across + 2.2 * bool(series), 3.6 * down)
    names = list(dict.fromkeys(row[series] for row in rows)) if series else [None]
    places = sorted({row[x.column] for row in rows})
    for panel, y in zip(figure.subplots(down, across, squeeze=False).flat, panels, strict=True):
        lines = []
        for number, name in enumerate(names):
            own = [row for row in rows if not series or row[series] == name]
            xs = sorted({row[x.column] for row in own})
            ys = [[y.scale * row[y.column] for row in own if row[x.column] == at] for at in xs]
            means = [np.mean(values) for values in ys]
            spread = [np.std(values, ddof=1) if len(values) > 1 else 0 for values in ys]
            # At a single x the series stand side by side, where they would hide one another.
            at = xs if len(places) > 1 else [number]
            marker = _MARKERS[number % len(_MARKERS)]
            lines.append(panel.errorbar(at, means, spread, marker=marker, markersize=5))
        panel.set(xlabel=x.title, ylabel=y.title, yscale="log" if y.log else "linear")
        panel.grid(alpha=0.3)
        if len(places) == 1:
            panel.set_xticks([(len(names) - 1) / 2], [f"{places[0]:,}"])
        elif x.log:
            panel.set_xscale("log")
            panel.set_xticks(places, [f"{place:,}" for place in places])
            panel.set_xticks([], minor=True)
        elif isinstance(places[0], int):
            panel.locator_params("x", integer=True)
    if series:
        figure.legend(lines, map(_plain, names), loc="outside right upper", frameon=False)
    return figure


def by_class(labels: Sequence[str], series: Mapping[str, Sequence[float]], title: str) -> Figure:
    """Bars with their classes' names, or lines where there are too many classes to name."""
    figure = _figure(8, 4.2)
    panel, places, width = figure.subplots(), np.arange(1, len(labels) + 1), 0.8 / len(series)
    named = len(labels) <= _MOST_NAMED_CLASSES
    for number, (name, values) in enumerate(series.items()):
        if named:
            panel.bar(places + (number + 0.5) * width - 0.4, values, width, label=name)
        else:
            panel.plot(places, values, label=name)
    if named:
        panel.set_xticks(places, map(_plain, labels), rotation=35, horizontalalignment="right")
    panel.set(xlabel="Classes, largest first", ylabel=title, ylim=(0, None))
    if len(series) > 1:
        figure.legend(loc="outside right upper", frameon=False)
    return figure


def clouds(rows: Rows) -> Figure:
    """Points x, y, z: a panel for each `space`, and a colour for each `label`."""
    spaces, labels = (list(dict.fromkeys(row[key] for row in rows)) for key in ("space", "label"))
    figure = _figure(4.2 * len(spaces), 4.6)
    for number, space in enumerate(spaces, 1):
        panel: Any = figure.add_subplot(1, len(spaces), number, projection="3d")
        panel.set_title(space, y=0.95)
        panel.set_box_aspect(None, zoom=0.9)
        panel.locator_params(nbins=4)
        drawn = []
        for label, marker in zip(labels, _MARKERS[::3], strict=False):
            own = [row for row in rows if (row["space"], row["label"]) == (space, label)]
            drawn.append(
                panel.scatter(*([row[a] for row in own] for a in "xyz"), marker=marker, s=9)
            )
    figure.legend(drawn, map(_plain, labels), loc="outside lower center", ncols=2, frameon=False)
    return figure


def as_png(figure: Figure) -> bytes:
    """The figure as the content of a PNG file."""
    image = io.BytesIO()
    with warnings.catch_warnings():
        # The tables hold the labels of scripts that the bundled font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure.savefig(image, format="png", dpi=110)
    return image.getvalue()


def _figure(width: float, height: float) -> Figure:
    from matplotlib.figure import Figure

    return Figure((width, height), layout="constrained")


def _plain(label: Any) -> str:
    """Short, and never a formula. The space keeps a leading underscore from hiding it."""
    text = " ".join(str(label).split())
    text = text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"
    return " " + text.replace("$", r"\$")
