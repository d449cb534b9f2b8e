"""Which of the input's columns play which part."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from featboost_spark.errors import FeatBoostError

KEPT_PREFIX = "keep:"
_LISTED_COLUMNS = 40


@dataclass(frozen=True)
class Columns:
    """Column names. Without `label` or `id`, the column of that name is used where there is one."""

    text: tuple[str, ...] = ("text",)
    label: str | None = None
    id: str | None = None
    split: str | None = None
    group: str | None = None
    keep: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """Every name that is looked for."""
        parts = (self.label or "label", self.id or "id", self.split, self.group)
        return (*self.text, *filter(None, parts), *self.keep)

    def count_in(self, found: Sequence[str]) -> int:
        """How many of the names are among those found."""
        return len({loose(name) for name in self.names} & {loose(name) for name in found})

    def text_in(self, found: Sequence[str]) -> bool:
        return {loose(name) for name in self.text} <= {loose(name) for name in found}

    def resolve(self, found: Sequence[str], where: str) -> "Selection":
        """Match the names with an input's own spelling of them."""

        def required(name: str, option: str) -> str:
            match = _match(name, found, where)
            if match is None:
                raise FeatBoostError(
                    f"{where} has no column {name!r}; its columns are {listed(found)}. "
                    f"Name one with --{option}."
                )
            return match

        def optional(name: str | None, part: str) -> str | None:
            return required(name, part) if name else _match(part, found, where)

        if not self.text:
            raise FeatBoostError("No text column is named. Name one with --text.")
        return Selection(
            text=tuple(required(name, "text") for name in self.text),
            label=optional(self.label, "label"),
            id=optional(self.id, "id"),
            split=required(self.split, "split") if self.split else None,
            group=required(self.group, "group") if self.group else None,
            keep={KEPT_PREFIX + name: required(name, "keep") for name in self.keep},
        )


@dataclass(frozen=True)
class Selection:
    """The columns as one input spells them. `keep` maps output names to input names."""

    text: tuple[str, ...]
    label: str | None
    id: str | None
    split: str | None
    group: str | None
    keep: dict[str, str]

    @property
    def names(self) -> list[str]:
        parts = (*self.text, self.label, self.id, self.split, self.group, *self.keep.values())
        return list(dict.fromkeys(name for name in parts if name is not None))


def loose(name: str) -> str:
    """A name without its case, spaces, dots, dashes and underscores."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(folded.split()).translate(_IGNORED) or name


_IGNORED = str.maketrans("", "", "._-\ufeff\u200b")


def listed(names: Sequence[str], most: int = _LISTED_COLUMNS) -> str:
    """Names for a one-line message."""
    shown = ", ".join(repr(name[:60]) for name in names[:most]) or "none"
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _match(name: str, found: Sequence[str], where: str) -> str | None:
    matches = [column for column in found if column == name] or [
        column for column in found if loose(column) == loose(name)
    ]
    if len(matches) > 1:
        raise FeatBoostError(
            f"{where} has several columns that {name!r} could mean: {listed(matches)}. "
            "Rename all but one."
        )
    return matches[0] if matches else None
