"""An experiment's results: Parquet tables, plots, and one Markdown page that shows them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from featboost_spark.io.location import Location
from featboost_spark.io.results.parquet_files import write_small_table
from featboost_spark.workflows.experiments.plots import as_png

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE = "results.md"
# Whatever could open markup, HTML, a link, a formula or another cell.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~!#$:@{}]|(?<=www)\.", re.IGNORECASE)


class Results:
    """Builds results.md, and writes its tables and plots into the folder."""

    def __init__(self, folder: Location, title: str) -> None:
        self._folder = folder
        self._parts = [f"# {title}"]

    def heading(self, title: str) -> None:
        """Start a section."""
        self._parts.append(f"## {title}")

    def say(self, markdown: str) -> None:
        """Add a paragraph."""
        self._parts.append(markdown)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """Cells are text or numbers, never markup."""
        lines = [[_cell(value) for value in row] for row in (header, *rows)]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        padded = (" | ".join(map(str.ljust, line, widths)) for line in lines)
        self._parts.append("\n".join(f"| {line} |" for line in padded))

    def store(self, name: str, rows: Sequence[dict[str, Any]]) -> None:
        """Write rows as NAME.parquet."""
        write_small_table(pa.Table.from_pylist(rows), self._folder / f"{name}.parquet")

    def plot(self, name: str, description: str, figure: Figure) -> None:
        """Write the figure as NAME.png, and show it on the page."""
        (self._folder / f"{name}.png").write_bytes(as_png(figure))
        self._parts.append(f"![{description}]({name}.png)")

    def finish(self) -> str:
        """Write the page, and return its Markdown."""
        page = "\n\n".join(self._parts) + "\n"
        (self._folder / PAGE).write_bytes(page.encode())
        return page


def grouped(rows: Iterable[dict[str, Any]], *keys: str) -> dict[tuple, dict[str, list[Any]]]:
    """For each value of the keys, in order of appearance, the columns of its rows."""
    groups: dict[tuple, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        for name, value in row.items():
            groups[tuple(row[key] for key in keys)][name].append(value)
    return groups


def percent(shares: float | Sequence[float]) -> str:
    """The mean, and with several values their standard deviation."""
    values = 100 * np.atleast_1d(shares)
    return f"{values.mean():.1f}" + (f" ± {values.std(ddof=1):.1f}" if len(values) > 1 else "")


def whole(counts: Sequence[int]) -> int:
    """The mean of some counts, rounded."""
    return round(float(np.mean(counts)))


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return _MARKUP.sub(r"\\\g<0>", " ".join(value.split()))
    return f"{value:.4g}" if isinstance(value, float) else f"{value:,}"
