"""One spelling for text that reads the same."""

import html
import re
import unicodedata
from html.entities import html5

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.text.characters import string_buffers

_ENTITY = re.compile(r"&(?:[a-zA-Z][a-zA-Z0-9]{1,31}|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});")
# NFKC would spell these as letters of the word before them.
_TRADE_MARKS = re.compile("[\u2120\u2122]")
_OPTIONAL_MARKS = re.compile(
    "["
    "\u00ad\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff"  # Hyphenation and direction.
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"  # Hebrew points and accents.
    "\u0640\u064b-\u0652\u0670\u06d6-\u06dc\u06df-\u06e4"  # Arabic tatweel and vowel marks.
    "]"
)


def normalise(texts: pa.StringArray) -> pa.StringArray:
    """Texts without nulls, with HTML entities decoded, in NFKC, and without optional marks.

    Marks that tell words apart, as in Hindi or Vietnamese, stay. So does letter case.
    """
    data, offsets = string_buffers(texts)
    unusual = (data >= 128) | (data == ord("&"))
    if not unusual.any():
        return texts
    filled = np.flatnonzero(np.diff(offsets))
    affected = np.zeros(len(texts), bool)
    affected[filled] = np.logical_or.reduceat(unusual, offsets[filled])
    changed = [normalise_text(text) for text in texts.filter(affected).to_pylist()]
    return pc.replace_with_mask(texts, pa.array(affected), pa.array(changed, pa.string()))


def normalise_text(text: str) -> str:
    """`normalise` for one text."""
    text = _ENTITY.sub(_decoded, text) if "&" in text else text
    if text.isascii():
        return text
    return _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKC", _TRADE_MARKS.sub(" ", text)))


def _decoded(entity: re.Match[str]) -> str:
    # Left to itself, `unescape` would find the entity "not" in "&notes;".
    known = entity[0][1] == "#" or entity[0][1:] in html5
    return html.unescape(entity[0]) if known else entity[0]
