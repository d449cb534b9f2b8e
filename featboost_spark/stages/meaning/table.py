"""A vector for each word piece, in a byte a value. A text's vector is the sum of its pieces'."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib import resources

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.compiled import vectorised
from featboost_spark.core.plain import Tokens
from featboost_spark.core.step import PlainStep
from featboost_spark.core.tags import saved_as
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.meaning.pieces import PieceCutter, PieceUses

_FILE_VERSION = 1
_SLAB_ROWS = 512
_LARGEST_CODE = 31  # Finer values change no result, and these pack into a smaller wheel.


@saved_as("word-table")
@dataclass(frozen=True)
class WordTable(PlainStep):
    """Piece i's vector is `codes[i] * scales[i]`. Its length is the piece's weight in a text."""

    pieces: pa.StringArray  # Distinct, and sorted by their bytes.
    codes: np.ndarray  # int8[pieces, dimensions]
    scales: np.ndarray  # float32[pieces]

    @staticmethod
    def of(pieces: pa.StringArray, vectors: np.ndarray) -> "WordTable":
        """The table nearest to these vectors, [pieces, dimensions]. `pieces` must be sorted."""
        scales = (np.abs(vectors).max(axis=1) / _LARGEST_CODE).astype(np.float32)
        codes = np.rint(vectors / np.where(scales > 0, scales, 1)[:, None])
        return WordTable(pieces, np.ascontiguousarray(codes, np.int8), scales)

    @cached_property
    def cutter(self) -> PieceCutter:
        """Cuts words into this table's pieces."""
        return PieceCutter(self.pieces)

    def vectors(self, pieces: np.ndarray | slice) -> np.ndarray:
        """float32[pieces, dimensions]."""
        return self.codes[pieces] * self.scales[pieces, None]

    @cached_property
    def lengths(self) -> np.ndarray:
        """float32[pieces]: the length of each vector."""
        return np.concatenate([np.sqrt(np.einsum("ij,ij->i", v, v)) for _, v in self._slabs()])

    def projected(self, axes: np.ndarray, mean: np.ndarray) -> "WordTable":
        """The table on these axes, [dimensions, count], less `mean` times each piece's length."""
        lengths, offset = self.lengths, mean @ axes
        parts = [
            WordTable.of(self.pieces[rows], vectors @ axes - np.outer(lengths[rows], offset))
            for rows, vectors in self._slabs()
        ]
        codes, scales = zip(*((part.codes, part.scales) for part in parts), strict=True)
        return WordTable(self.pieces, np.concatenate(codes), np.concatenate(scales))

    def _slabs(self) -> Iterator[tuple[slice, np.ndarray]]:
        """The vectors, as many at a time as stay in the processor's cache."""
        for first in range(0, len(self.codes), _SLAB_ROWS):
            rows = slice(first, first + _SLAB_ROWS)
            yield rows, self.vectors(rows)

    def sums(self, uses: PieceUses, unit: bool = False) -> np.ndarray:
        """float32[texts, dimensions]: each text's weighted sum, at length 1 if `unit`."""
        sums = np.zeros((len(uses.starts) - 1, self.codes.shape[1]), np.float32)
        _add_rows(uses.starts, uses.pieces, uses.weights, self.codes, self.scales, unit, sums)
        return sums

    def apply_plain(self, tokens: pa.ListArray | Tokens) -> np.ndarray:
        """float32[texts, dimensions], in rows of length 1. Without a known piece, a row is 0."""
        return self.sums(self.cutter.uses(tokens), unit=True)

    def to_bytes(self) -> bytes:
        """An npz file."""
        buffer = io.BytesIO()
        names = np.frombuffer("\n".join(self.pieces.to_pylist()).encode(), np.uint8)
        np.savez(buffer, version=_FILE_VERSION, pieces=names, codes=self.codes, scales=self.scales)
        return buffer.getvalue()

    @staticmethod
    def from_bytes(data: bytes) -> "WordTable":
        """The table that `to_bytes` wrote. Anything else is an error."""
        try:
            with np.load(io.BytesIO(data), allow_pickle=False) as file:
                version, names, codes, scales = (
                    file[name] for name in ("version", "pieces", "codes", "scales")
                )
            pieces = pc.split_pattern(pa.array([names.tobytes().decode()]), "\n").flatten()
            if version != _FILE_VERSION:
                raise ValueError(f"its version is {version}")
            shapes_agree = codes.ndim == 2 and scales.shape == (len(codes),) == (len(pieces),)
            types_agree = (codes.dtype, scales.dtype) == (np.int8, np.float32)
            if not (shapes_agree and types_agree and codes.size and np.isfinite(scales).all()):
                raise ValueError("its arrays do not fit together")
            if pc.any(pc.greater_equal(pieces[:-1], pieces[1:])).as_py():
                raise ValueError("its pieces are out of order")
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise FeatBoostError(
                f"meaning.vectors is not a file from `featboost train-vectors` ({error})."
            ) from error
        return WordTable(pieces, np.ascontiguousarray(codes), scales)


def shipped_table() -> WordTable:
    """The English table."""
    return WordTable.from_bytes((resources.files(__package__) / "english.npz").read_bytes())


@vectorised
def _add_rows(
    starts: np.ndarray,
    pieces: np.ndarray,
    weights: np.ndarray,
    codes: np.ndarray,
    scales: np.ndarray,
    unit: bool,
    sums: np.ndarray,
) -> None:
    for text in range(len(sums)):
        total = sums[text]
        for at in range(starts[text], starts[text + 1]):
            code, weight = codes[pieces[at]], weights[at] * scales[pieces[at]]
            for dimension in range(len(total)):
                total[dimension] += weight * np.float32(code[dimension])
        if unit:
            square = np.float32(0)
            for dimension in range(len(total)):
                square += total[dimension] * total[dimension]
            if square > 0:
                total *= np.float32(1) / np.sqrt(square)
