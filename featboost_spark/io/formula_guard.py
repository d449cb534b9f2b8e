"""Keeping a spreadsheet from running the text in a CSV file, in a way that can be undone."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

# Text that already has apostrophes before its formula gets one more, or undoing would damage it.
_FORMULA = r"^'*(?:[\t\r\n]|[\s\p{Z}\p{C}]*[=+\-@＝＋－＠])"
_NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"
_OWN_COLUMNS = ({"prediction"}, {"suggestion"}, {"phrases"}, {"source", "reason"})


def needs_guard(texts: pa.Array) -> pa.BooleanArray:
    """Which texts a spreadsheet could run. One that is only a number, such as "-1", is safe."""
    return pc.and_not(
        pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _NUMBER)
    )


def guarded(texts: pa.Array) -> tuple[pa.Array, int]:
    """The texts with an apostrophe before each that `needs_guard`, and how many those are."""
    chosen = needs_guard(texts)
    changed = pc.if_else(chosen, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)
    return changed, pc.sum(chosen).as_py() or 0


def unguarded(texts: pa.Array) -> pa.Array:
    """The texts as they were before `guarded`."""
    rest = pc.utf8_replace_slice(texts, 0, 1, "")
    return pc.if_else(pc.and_(pc.starts_with(texts, "'"), needs_guard(rest)), rest, texts)


def is_own_header(names: Iterable[str]) -> bool:
    """Whether FeatBoost wrote a CSV file with these columns.

    Only the header survives being filled in and saved again by a spreadsheet.
    """
    found = set(names)
    is_own = "id" in found and any(own <= found for own in _OWN_COLUMNS)
    return is_own or found == {"id", "label"}  # Or what is left of a sheet for --relabel.
