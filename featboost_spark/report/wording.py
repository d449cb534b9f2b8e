"""Users' text and numbers, as the page shows them."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from markupsafe import Markup

from featboost_spark.core.target import names_in

NO_LABELS = "(none)"

_NAME = 60
# Control characters, and the marks that would turn the direction of the text around them.
_UNSHOWN = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


# Where a line may break in a name: after a separator, or else in a run too long to be a word.
_UNBROKEN = re.compile(r"[^_./\\]{1,24}[_./\\]*|[_./\\]{1,24}")


def plain(text: str) -> str:
    """The text on one line, without characters that would disturb the page around it."""
    return _UNSHOWN.sub("\N{REPLACEMENT CHARACTER}", " ".join(text.split()))


def name(text: str, most: int = _NAME) -> Markup:
    """A label, id or term. A long one loses its middle, since names often differ at the end."""
    text = plain(text)
    if len(text) > most:
        text = f"{text[: most * 2 // 3]}…{text[-(most // 3) :]}"
    words = (Markup("<wbr>").join(_UNBROKEN.findall(word)) for word in text.split(" "))
    return Markup("<bdi>{}</bdi>").format(Markup(" ").join(words))


def label_list(text: str | None) -> str | None:
    """One row's label or labels, from their form as text. None stays None."""
    return text and (", ".join(names_in(text)) or NO_LABELS)


def markers(names: Sequence[str]) -> list[str]:
    """A short mark for each of a few names, which none of them could be mistaken for."""
    if all(len(name) <= 2 for name in names):
        return [plain(name) for name in names]
    taken = {name.upper() for name in names}
    return [letter for letter in ascii_uppercase if letter not in taken][: len(names)]


def excerpt(text: str, most: int) -> str:
    """The first `most` characters, with an ellipsis if there are more."""
    text = plain(text)
    return text if len(text) <= most else f"{text[:most].rstrip()}…"


def counted(count: int, noun: str, plural: str = "") -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def signed(value: float, digits: int = 1) -> str:
    """The number with a plus or a true minus sign."""
    return f"{value:+z.{digits}f}".replace("-", "\N{MINUS SIGN}")


def p_value(value: float) -> str:
    """Such as "p = 0.034". Resampling cannot tell smaller values than 0.01 apart."""
    return "p < 0.01" if value < 0.01 else f"p = {value:.{3 if value < 0.1 else 2}f}"
