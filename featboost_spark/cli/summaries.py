"""A command's own lines within the terminal's summary."""

from collections.abc import Iterable
from typing import Any


def summary_with(lines: Iterable[tuple[str, str]], documents: dict[str, Any], out: str) -> str:
    """The summary of the `documents` that were read, with (heading, text) lines after its first."""
    from featboost_spark.cli.terminal import summary

    first, *rest = summary({"documents": documents}, out).splitlines()
    return "\n".join([first, *(f"{heading:<11}{text}" for heading, text in lines), *rest])
