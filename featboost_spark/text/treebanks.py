"""Annotated sentences from CoNLL-2000 and CoNLL-U files."""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from featboost_spark.errors import FeatBoostError
from featboost_spark.text.chunker import BEGIN, INSIDE, OUTSIDE
from featboost_spark.text.sentences import GAP

_CONLLU_COLUMNS = 10
_ESCAPES = {"``": '"', "''": '"', "-LRB-": "(", "-RRB-": ")", "-LCB-": "{", "-RCB-": "}"}
_TAG_SPELLINGS = {"(": "-LRB-", ")": "-RRB-"}


class Token(NamedTuple):
    """One annotated word of a treebank."""

    word: str
    tag: str
    chunk: str  # Empty where the file has no chunks.

    @property
    def tagger_target(self) -> str:
        """Older treebanks tag every "to" as TO; newer ones tag the preposition as IN."""
        return "IN" if (self.tag, self.chunk) == ("TO", "B-PP") else self.tag


Sentence = list[Token]


class Annotated(NamedTuple):
    """Sentences as a stream with gaps (see `TokenStream`). Each array has a value a token."""

    words: pa.StringArray
    numbers: np.ndarray
    given_tags: np.ndarray
    target_tags: np.ndarray
    chunks: np.ndarray
    has_chunks: np.ndarray


def read_sentences(paths: Sequence[Path]) -> list[Sentence]:
    """The annotated sentences of CoNLL-2000 or CoNLL-U data, plain or compressed."""
    if not paths:
        raise FeatBoostError("No annotated file was given. Name a CoNLL-2000 or CoNLL-U file.")
    return [sentence for path in paths for sentence in _read_file(Path(path))]


def _read_file(path: Path) -> list[Sentence]:
    try:
        data = path.read_bytes()
        text = (gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise FeatBoostError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise FeatBoostError(f"Cannot read {path}: {reason}. Check the file.") from error
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    is_conllu = any(len(line.split("\t")) == _CONLLU_COLUMNS for line in lines)
    parse = _conllu_tokens if is_conllu else _conll2000_tokens
    blocks = groupby(enumerate(lines, 1), key=lambda entry: bool(entry[1].strip()))
    parsed = (list(parse(path, block)) for filled, block in blocks if filled)
    sentences = [sentence for sentence in parsed if sentence]
    if not sentences:
        raise FeatBoostError(f"{path} holds no sentences. Give a CoNLL-2000 or CoNLL-U file.")
    return sentences


def _token(word: str, tag: str, chunk: str) -> Token:
    return Token(_ESCAPES.get(word, word.replace("\\/", "/")), _TAG_SPELLINGS.get(tag, tag), chunk)


def _conll2000_tokens(path: Path, lines: Iterator[tuple[int, str]]) -> Iterator[Token]:
    for number, line in lines:
        columns = line.split()
        if len(columns) != 3 or not (columns[2] == "O" or columns[2].startswith(("B-", "I-"))):
            raise FeatBoostError(
                f"{path}, line {number}: expected a word, its tag and a chunk tag such as B-NP "
                "(CoNLL-2000), or ten columns separated by tabs (CoNLL-U)."
            )
        yield _token(*columns)


def _conllu_tokens(path: Path, lines: Iterator[tuple[int, str]]) -> Iterator[Token]:
    for number, line in lines:
        if line.startswith("#"):
            continue
        columns = line.split("\t")
        if len(columns) != _CONLLU_COLUMNS or not all(columns):
            raise FeatBoostError(
                f"{path}, line {number}: CoNLL-U needs ten filled columns, separated by tabs."
            )
        if "-" in columns[0] or "." in columns[0]:  # A multi-word token or an empty node.
            continue
        if columns[4] == "_":
            raise FeatBoostError(
                f"{path}, line {number}: the XPOS column is empty. Use a file with Penn tags there."
            )
        yield _token(columns[1], columns[4], "")


def as_stream(sentences: Sequence[Sentence], tags: Sequence[str]) -> Annotated:
    """A tag that is not among `tags` gets the number after the last."""
    gap = [Token("", "", "")] * GAP
    tokens = gap + [token for sentence in sentences for token in sentence + gap]
    words = pa.array([token.word for token in tokens]).dictionary_encode()
    tag_numbers = {tag: number for number, tag in enumerate(tags)}
    labels = {"B-NP": BEGIN, "I-NP": INSIDE}
    chunks = np.array([labels.get(token.chunk, OUTSIDE) for token in tokens], np.uint8)
    # In the IOB1 scheme, I opens a phrase too.
    chunks[(chunks == INSIDE) & (np.roll(chunks, 1) == OUTSIDE)] = BEGIN
    return Annotated(
        words.dictionary,
        words.indices.to_numpy().copy(),
        np.array([tag_numbers.get(token.tag, len(tags)) for token in tokens], np.uint16),
        np.array([tag_numbers.get(token.tagger_target, len(tags)) for token in tokens], np.uint16),
        chunks,
        np.array([bool(token.chunk) for token in tokens]),
    )
