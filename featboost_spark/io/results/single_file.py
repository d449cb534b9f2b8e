"""An output that is one file: whole or absent, and never in an input's place."""

import uuid
from collections.abc import Callable, Iterable

from featboost_spark.errors import FeatBoostError
from featboost_spark.io.location import Location


def require_replaceable(target: Location, overwrite: bool, inputs: Iterable[Location]) -> None:
    """Refuse a `target` that is a folder, is one of the inputs, or exists without `overwrite`."""
    if not target.exists():
        return
    if target.is_dir():
        raise FeatBoostError(f"{target} is a folder. Name a file to write.")
    files = (file for pattern in inputs for source in pattern.glob() for file in source.files())
    if target.resolved() in (file.location.resolved() for file in files):
        raise FeatBoostError(f"{target} is an input. Name another file to write.")
    if not overwrite:
        raise FeatBoostError(f"{target} exists. Give --overwrite to replace it.")


def write_whole(target: Location, write: Callable[[Location], None]) -> None:
    """Call `write` with a hidden file beside `target`, which then takes its place."""
    unfinished = target.parent / f".{target.name}.{uuid.uuid4().hex}"
    try:
        write(unfinished)
        unfinished.move_to(target)
    finally:
        unfinished.delete()
