"""The trained tagger and chunker, and their file format."""

import io
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import resources

import numpy as np

from featboost_spark.errors import FeatBoostError
from featboost_spark.text.chunker import PAIRS, SLOT_COUNT
from featboost_spark.text.sentences import GAP
from featboost_spark.text.tagger import CONDITIONS, PROPERTY_COUNT, TAG, Lexicon, Rules

# The weights fit one way of hashing words and one list of features: a change to either raises this.
FORMAT_VERSION = 1

# Each array's type and shape; -1 is any length.
_LAYOUT = {
    "keys": (np.uint64, (-1,)),
    "choices": (np.uint8, (-1, 2)),
    "fallback": (np.uint8, (2,)),
    "changes": (np.int32, (-1, 2)),
    "conditions": (np.int32, (-1, CONDITIONS, 4)),
    "symbols": (np.uint64, (-1,)),
    "weights": (np.int8, (SLOT_COUNT, len(PAIRS))),
}
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError)


def shipped_weights() -> bytes:
    """The model that comes with the package, for `PhraseModel.from_bytes`."""
    return resources.files("featboost_spark.text").joinpath("english.npz").read_bytes()


@dataclass(frozen=True, eq=False)
class PhraseModel:
    """The tagger's lexicon and rules, and the chunker's weights."""

    tags: tuple[str, ...]
    lexicon: Lexicon = field(repr=False)
    rules: Rules = field(repr=False)
    weights: np.ndarray = field(repr=False)
    _source: bytes | None = field(default=None, repr=False)  # Spares compressing it again.

    def to_bytes(self) -> bytes:
        """The model as the content of an npz file."""
        if self._source is not None:
            return self._source
        arrays = {**self.lexicon._asdict(), **self.rules._asdict(), "weights": self.weights}
        file = io.BytesIO()
        np.savez_compressed(file, version=FORMAT_VERSION, tags=self.tags, **arrays)
        return file.getvalue()

    @staticmethod
    def from_bytes(data: bytes) -> "PhraseModel":
        """Read what `to_bytes` wrote. A damaged file, or one of another format, is refused."""
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as file:
                version = int(file["version"])
                if version == FORMAT_VERSION:
                    return _checked_model(dict(file), bytes(data))
        except (*_UNREADABLE, TypeError, ValueError) as error:
            raise FeatBoostError(
                "The phrase model is damaged, or is not a phrase model. "
                "Restore the file, or rebuild it with `featboost train-chunker`."
            ) from error
        fix = "Upgrade featboost-spark" if version > FORMAT_VERSION else "Train the model again"
        raise FeatBoostError(
            f"The phrase model has format {version}; this version reads {FORMAT_VERSION}. {fix}."
        )

    def __reduce__(self) -> tuple[Callable[[bytes], "PhraseModel"], tuple[bytes]]:
        return PhraseModel.from_bytes, (self.to_bytes(),)


def _within(values: np.ndarray, low: int, high: int) -> bool:
    return bool(((low <= values) & (values <= high)).all())


def _checked_model(arrays: dict[str, np.ndarray], source: bytes) -> PhraseModel:
    """Compiled code checks no bounds, so every index that it takes from a file is checked here."""
    for name, (dtype, shape) in _LAYOUT.items():
        sizes = zip(shape, arrays[name].shape, strict=True)
        if arrays[name].dtype != dtype or any(wanted not in (-1, size) for wanted, size in sizes):
            raise ValueError(f"{name} has the wrong type or shape")
    tags = tuple(map(str, arrays["tags"]))
    lexicon = Lexicon(*(arrays[name] for name in Lexicon._fields))
    rules = Rules(*(arrays[name] for name in Rules._fields))
    anchors = rules.conditions[:, 0]
    if not (
        len(lexicon.keys) == len(lexicon.choices)
        and len(rules.changes) == len(rules.conditions)
        and _within(lexicon.choices, 0, len(tags) - 1)
        and _within(lexicon.fallback, 0, len(tags) - 1)
        and _within(rules.changes, 1, len(tags) - 1)
        and _within(rules.conditions[..., 0], TAG, PROPERTY_COUNT - 1)
        and _within(rules.conditions[..., 1:3], -GAP, GAP)
        and _within(anchors[:, 1], -1, 1)
        and _within(anchors[:, 3], 1, len(rules.symbols))
    ):
        raise ValueError("an index is out of range")
    return PhraseModel(tags, lexicon, rules, arrays["weights"], source)
