"""A table of word vectors whose sums imitate a sentence encoder."""

import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from featboost_spark.core.vectors import directions_of
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.meaning.pieces import CONTINUATION, PieceCutter
from featboost_spark.stages.meaning.table import WordTable
from featboost_spark.text.words import split_words

_RARITY_POWER = 0.75  # A piece weighs its inverse document frequency to this power.
_RIDGE = 2.0  # How firmly a piece keeps the vector that it has alone.
_STEPS = 5  # Of conjugate gradients.
_WHOLE_WORD_SHARE = 0.25  # Of the rows, at least, that the texts' own words may take.
_EMOJI = (range(0x1F300, 0x1F700), range(0x1F900, 0x1FB00), range(0x2600, 0x27C0))


def choose_pieces(tokenizer: Any, tokens: pa.ListArray, rows: int) -> dict[str, list[int]]:
    """At most `rows` pieces in sorted order, each with the token ids that stand for it alone.

    They are the encoder's own pieces, emoji, and the texts' commonest other words. Where they are
    too many, those that the texts use come first.
    """
    own = _encoder_pieces(tokenizer)
    names = pa.array(sorted(own), pa.string())
    used = np.bincount(PieceCutter(names).uses(tokens).pieces, minlength=len(names))
    ids = [own[name] for name in names.to_pylist()]  # Tokenisers number common pieces first.
    ranked = names.take(np.lexsort((np.array(ids), -used))).to_pylist()

    words, counts = pc.value_counts(tokens.flatten().cast(pa.string())).flatten()
    common = sorted(zip(-counts.to_numpy(), words.to_pylist(), strict=True))
    repeated = [word for count, word in common if count <= -2 and not word.isdigit()]
    emoji = _emoji_names()
    room = max(rows - len(own), int(_WHOLE_WORD_SHARE * rows))
    wanted = dict.fromkeys([*list(emoji)[: room // 4], *repeated])
    whole = [word for word in wanted if word not in own][:room]

    before, after = _frame(tokenizer)
    chosen = {piece: [*before, own[piece], *after] for piece in ranked[: rows - len(whole)]}
    encoded = tokenizer.encode_batch([emoji.get(word, word) for word in whole])
    chosen |= {word: encoding.ids for word, encoding in zip(whole, encoded, strict=True)}
    return dict(sorted(chosen.items()))


def _encoder_pieces(tokenizer: Any) -> dict[str, int]:
    """The tokens that can be part of a word, spelled as pieces, with their ids."""
    [word] = tokenizer.encode("a", add_special_tokens=False).ids[-1:]
    ids = sorted(tokenizer.get_vocab().values())
    # Every kind of tokeniser shows a word's start by a space when it decodes.
    start = len(tokenizer.decode([word]))
    spelled = [tokenizer.decode([word, token])[start:] for token in ids]
    words = _single_words([text.strip().lower() for text in spelled])
    pieces: dict[str, int] = {}
    for token, text in sorted(zip(ids, spelled, strict=True), key=lambda p: p[1] != p[1].lower()):
        if (bare := text.strip().lower()) in words:
            # Punctuation is decoded without its space, yet always starts a word.
            inner = not text.startswith(" ") and bare.isalnum()
            pieces.setdefault(CONTINUATION * inner + bare, token)
    return pieces


def _emoji_names() -> dict[str, str]:
    """An encoder seldom knows an emoji, but it knows the words of its name."""
    symbols = _single_words([chr(code) for block in _EMOJI for code in block])
    return {emoji: name.lower() for emoji in symbols if (name := unicodedata.name(emoji, ""))}


def _single_words(texts: list[str]) -> dict[str, None]:
    """The texts that are exactly one word, in order."""
    words = split_words(pa.array(texts, pa.string()), "rich").to_pylist()
    return {text: None for text, found in zip(texts, words, strict=True) if found == [text]}


def _frame(tokenizer: Any) -> tuple[list[int], list[int]]:
    """The special tokens before and after a text."""
    framed, bare = tokenizer.encode("a").ids, tokenizer.encode("a", add_special_tokens=False).ids
    first = framed.index(bare[0])
    return framed[:first], framed[first + len(bare) :]


def distil(
    pieces: pa.StringArray, alone: np.ndarray, tokens: pa.ListArray, encodings: np.ndarray
) -> tuple[WordTable, float]:
    """The table, and the mean cosine of its sums with the centred encodings that it was fitted to.

    `alone`, [pieces, dimensions], has each sorted piece's encoding by itself, and `encodings`,
    [texts, dimensions], those of the texts whose words are `tokens`. Ridge regression moves each
    piece from the first towards what explains the second.
    """
    counts = PieceCutter(pieces).uses(tokens).matrix(len(pieces))
    targets, start = encodings - encodings.mean(axis=0), alone - alone.mean(axis=0)
    holders = np.bincount(counts.indices, minlength=len(pieces))
    rarity = (np.log((len(targets) + 1) / (holders + 1)) + 1) ** _RARITY_POWER
    rows = directions_of(counts @ sparse.diags(rarity)).astype(np.float32)
    sums = rows @ start
    if not counts.nnz or np.abs(targets).max() < 1e-6:
        raise FeatBoostError("The texts must differ, and hold words that the encoder knows.")
    scale = np.vdot(sums, targets) / np.vdot(sums, sums)
    vectors = scale * start + _ridge(rows, targets - scale * sums)
    sums = rows @ vectors
    lengths = np.linalg.norm(sums, axis=1) * np.linalg.norm(targets, axis=1)
    cosines = np.einsum("ij,ij->i", sums, targets) / np.maximum(lengths, 1e-12)
    return WordTable.of(pieces, vectors * rarity[:, None]), float(cosines.mean())


def _ridge(rows: sparse.csr_matrix, targets: np.ndarray) -> np.ndarray:
    """[columns, dimensions]: a few steps of conjugate gradients, preconditioned by the diagonal."""
    transposed = rows.T.tocsr()
    diagonal = np.bincount(rows.indices, rows.data**2, rows.shape[1]) + _RIDGE
    diagonal = diagonal.astype(np.float32)[:, None]
    residual = transposed @ targets
    solution, direction = np.zeros_like(residual), residual / diagonal
    size = np.vdot(residual, direction)
    for _ in range(_STEPS):
        if not size:
            break
        product = transposed @ (rows @ direction) + _RIDGE * direction
        step = size / np.vdot(direction, product)
        solution += step * direction
        residual -= step * product
        previous, size = size, np.vdot(residual, residual / diagonal)
        direction = residual / diagonal + size / previous * direction
    return solution
