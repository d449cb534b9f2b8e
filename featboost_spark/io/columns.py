"""Which of the input's columns play which part."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain

from featboost_spark.errors import FeatBoostError

KEPT_PREFIX = "keep:"
SIDE_PREFIX = "side:"
_LISTED_COLUMNS = 40


@dataclass(frozen=True)
class Columns:
    """Columns by name, by number from 1, or by a dotted path such as `data.text`.

    Without `label` or `id`, the column of that name is used where there is one.
    """

    text: tuple[str, ...] = ("text",)
    label: str | None = None
    id: str | None = None
    split: str | None = None
    group: str | None = None
    keep: tuple[str, ...] = ()
    side: tuple[str, ...] = ()
    """Columns that are learned from beside the text."""
    optional: tuple[str, ...] = ()
    """Those of "label" and "id" whose named column an input may lack."""

    @property
    def names(self) -> tuple[str, ...]:
        """Every name that is looked for."""
        parts = (self.label or "label", self.id or "id", self.split, self.group)
        return (*self.text, *filter(None, parts), *self.typed)

    @property
    def typed(self) -> tuple[str, ...]:
        """The columns that pass through with their own types."""
        return (*self.keep, *self.side)

    @property
    def by_number(self) -> bool:
        """Whether a text column is given by its number, so that there may be no header."""
        return any(name.isdecimal() for name in self.text)

    def count_in(self, found: Sequence[str]) -> int:
        """How many of the names are among those found."""
        return len(holders(self.names) & set(map(loose, found)))

    def text_in(self, found: Sequence[str]) -> bool:
        """Whether all the text columns' names are among those found."""
        return all(holders([name]) & set(map(loose, found)) for name in self.text)

    def resolve(self, found: Sequence[str], where: str) -> "Selection":
        """Match the names with an input's own spelling of them. Errors name it as `where`."""
        paths = {}

        def find(name: str) -> str | None:
            if (match := _match(name, found, where)) is not None:
                return match
            if name.isdecimal() and 0 < int(name) <= len(found):
                return _match(found[int(name) - 1], found, where)
            steps = name.split(".")
            for depth in range(len(steps) - 1, 0, -1):
                if match := _match(".".join(steps[:depth]), found, where):
                    paths[name] = (match, *steps[depth:])
                    return name
            return None

        def required(name: str, option: str) -> str:
            if (match := find(name)) is None:
                advice = (
                    f"Give --{option} a name, a number from 1, or a path such as data.{option}."
                )
                if option == "column":  # Commands that apply a model have no such option.
                    advice = "A run's --column must be in its input, and in all new documents."
                raise FeatBoostError(
                    f"{where} has no column {name!r}; its columns are {listed(found)}. {advice}"
                )
            return match

        def optional(name: str | None, part: str) -> str | None:
            if name and part not in self.optional:
                return required(name, part)
            return (name and find(name)) or find(part)

        if not self.text:
            raise FeatBoostError("No text column is named. Name one with --text.")
        return Selection(
            text=tuple(required(name, "text") for name in self.text),
            label=optional(self.label, "label"),
            id=optional(self.id, "id"),
            split=required(self.split, "split") if self.split else None,
            group=required(self.group, "group") if self.group else None,
            keep={KEPT_PREFIX + name: required(name, "keep") for name in self.keep}
            | {SIDE_PREFIX + name: required(name, "column") for name in self.side},
            paths=paths,
        )


@dataclass(frozen=True)
class Selection:
    """The columns as one input spells them. `keep` maps `keep:` and `side:` names to its own."""

    text: tuple[str, ...]
    label: str | None
    id: str | None
    split: str | None
    group: str | None
    keep: dict[str, str]
    paths: dict[str, tuple[str, ...]]
    """For each name that is a dotted path: the column that holds it, then the keys within."""

    @property
    def names(self) -> list[str]:
        """The input's columns that must be read."""
        parts = (*self.text, self.label, self.id, self.split, self.group, *self.keep.values())
        return list(dict.fromkeys(self.paths.get(p, [p])[0] for p in parts if p is not None))


def holders(names: Iterable[str]) -> frozenset[str]:
    """The `loose` names of the columns that could hold these: `a.b` may lie within `a`."""
    prefixes = (accumulate(name.split("."), "{}.{}".format) for name in names)
    return frozenset(map(loose, chain.from_iterable(prefixes)))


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
