"""The stable names under which classes are saved, whatever module they live in."""

from collections.abc import Callable
from typing import TypeVar

C = TypeVar("C", bound=type)

CLASS_BY_TAG: dict[str, type] = {}
TAG_BY_CLASS: dict[type, str] = {}


def saved_as(tag: str) -> Callable[[C], C]:
    """Let a dataclass or a settings class be part of a saved model.

    The tag and the names of the class's fields are part of the format: changing either needs a
    migration.
    """

    def register(cls: C) -> C:
        if CLASS_BY_TAG.setdefault(tag, cls) is not cls:
            raise TypeError(f"Two classes are saved as {tag!r}.")
        TAG_BY_CLASS[cls] = tag
        return cls

    return register
