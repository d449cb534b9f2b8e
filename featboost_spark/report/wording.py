"""Users' text and numbers, as the page shows them."""

import re

from markupsafe import Markup

_NAME = 60
# Control characters, and the marks that would turn the direction of the text around them.
_UNSHOWN = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    return _UNSHOWN.sub("\N{REPLACEMENT CHARACTER}", " ".join(text.split()))


def name(text: str, most: int = _NAME) -> Markup:
    """A label, id or term. A long one loses its middle, since names often differ at the end."""
    text = plain(text)
    if len(text) > most:
        text = f"{text[: most * 2 // 3]}…{text[-(most // 3) :]}"
    return Markup("<bdi>{}</bdi>").format(text)


def excerpt(text: str, most: int) -> str:
    text = plain(text)
    return text if len(text) <= most else f"{text[:most].rstrip()}…"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def signed(value: float, digits: int = 1) -> str:
    return f"{value:+z.{digits}f}".replace("-", "\N{MINUS SIGN}")
