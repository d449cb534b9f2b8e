"""The steps from a text to its encoding, and from that to a few named columns."""

import importlib.util
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.step import Step
from featboost_spark.core.tags import saved_as
from featboost_spark.core.vectors import unit_rows
from featboost_spark.errors import FeatBoostError
from featboost_spark.text.pages import as_pages

_BATCH_TOKENS = 512  # Enough to repay reading the weights; more would leave the cache.
_CHARACTERS_A_TOKEN = 32  # Far more than a token holds. The rest of a text is not even tokenised.


def require_extra(*modules: str) -> None:
    """Raise an error that names the extra, unless these modules are installed."""
    if missing := [name for name in modules if not importlib.util.find_spec(name)]:
        raise FeatBoostError(
            f"An encoder needs {', '.join(missing)}. Install FeatBoost with its extra [encoder], "
            "on the executors too."
        )


@saved_as("sentence-encoder")
@dataclass(frozen=True)
class Encoder(Step):
    """A transformer with its weights. A text's vector does not depend on the other texts."""

    graph: bytes  # ONNX.
    tokenizer: bytes  # tokenizer.json.
    max_tokens: int
    first_token: bool  # A text's vector is its first token's, and not the mean of all.
    batches: bool  # Whether texts of one length may share a pass.
    source: dict[str, str]  # `model`, `file`, and that file's `sha256`.

    @cached_property
    def compiled_tokenizer(self) -> Any:
        """The model's own tokeniser, which cuts at `max_tokens` and never pads."""
        require_extra("tokenizers")
        import tokenizers

        tokenizer = tokenizers.Tokenizer.from_str(self.tokenizer.decode())
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(self.max_tokens)
        return tokenizer.compile()

    @cached_property
    def _session(self) -> Any:
        return _start_session(self.graph)

    @cached_property
    def width(self) -> int:
        """The length of a vector."""
        return self._pooled([self.compiled_tokenizer.encode("a").ids]).shape[1]

    def apply(self, texts: pa.Array) -> np.ndarray:
        """float32[texts, width], in rows of length 1. A blank text gives zeros."""
        distinct = self._starts(texts).dictionary_encode()
        vectors = self.encode(self.token_ids(distinct.dictionary))
        vectors[np.asarray(pc.equal(distinct.dictionary, ""))] = 0
        return vectors[distinct.indices.to_numpy()]

    def encode(self, sequences: Sequence[Sequence[int]]) -> np.ndarray:
        """float32[sequences, width], from token ids. Only equal lengths share a batch."""
        vectors = np.zeros((len(sequences), self.width), np.float32)
        lengths = np.fromiter(map(len, sequences), np.int64, len(sequences))
        for length in np.unique(lengths[lengths > 0]):
            rows = np.flatnonzero(lengths == length)
            size = max(_BATCH_TOKENS // length, 1) if self.batches else 1
            for batch in np.split(rows, range(size, len(rows), size)):
                vectors[batch] = self._pooled([sequences[row] for row in batch])
        return unit_rows(vectors)

    def forecast(self, texts: pa.Array, count: int, cores: int) -> str:
        """Sentences on how long `count` texts like these will take, and on how many are cut."""
        lengths = np.array([len(ids) for ids in self.token_ids(self._starts(texts))])
        usual = max(round(lengths.mean()), 1)
        trial = [[0] * usual] * max(2 * _BATCH_TOKENS // usual, 1)
        start = time.process_time()
        self.encode(trial)
        seconds = (time.process_time() - start) / len(trial) * count / cores
        wait = f"{seconds / 60:,.0f} minutes" if seconds > 100 else f"{max(seconds, 2):.0f} seconds"
        message = f"Encoding {count:,} texts will take about {wait}."
        if cut := np.mean(lengths >= self.max_tokens):
            message += (
                f" About {max(cut, 0.01):.0%} are long, and the encoder reads only their first "
                f"{self.max_tokens} tokens (encoder.max_tokens)."
            )
        return message

    def describe(self, texts: None) -> pa.Table:
        """The columns have only numbers for names."""
        names = [f"encoding{number + 1}" for number in range(self.width)]
        return pa.table({"name": names, "kind": pa.repeat("encoder", self.width)})

    def _starts(self, texts: pa.Array) -> pa.StringArray:
        visible = pc.utf8_trim_whitespace(as_pages(texts).field("text").fill_null(""))
        return pc.utf8_slice_codeunits(visible, 0, _CHARACTERS_A_TOKEN * self.max_tokens)

    def token_ids(self, texts: pa.StringArray) -> list[list[int]]:
        """Each text's tokens, with the special ones, up to `max_tokens`."""
        return [text.ids for text in self.compiled_tokenizer.encode_batch(texts.to_pylist())]

    def _pooled(self, batch: list[Sequence[int]]) -> np.ndarray:
        session, ids = self._session, np.array(batch, np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        outputs = [output.name for output in session.get_outputs()]
        wanted = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        [states] = session.run([wanted], {i.name: known[i.name] for i in session.get_inputs()})
        if states.ndim == 2:  # The graph pools by itself.
            return states
        return states[:, 0] if self.first_token else states.mean(axis=1)


@lru_cache(maxsize=2)
def _start_session(graph: bytes) -> Any:
    """Kept for the process, since each task gets its own copy of the step."""
    require_extra("onnxruntime")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Spark sets this to a task's cores. Elsewhere, 0 takes all the machine's.
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS") or 0)
    options.log_severity_level = 4  # Errors arrive as exceptions.
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


@saved_as("encoder-axes")
@dataclass(frozen=True)
class EncoderAxes(Step):
    """Encodings along their principal axes, in rows of length 1. A row of zeros stays so."""

    mean: np.ndarray  # [width]
    axes: np.ndarray  # [width, columns]
    names: list[str]

    def apply(self, encodings: np.ndarray) -> np.ndarray:
        """float32[rows, columns]."""
        # In float32, BLAS would round a row visibly differently from batch to batch.
        centred = encodings.astype(np.float64) - self.mean * encodings.any(axis=1, keepdims=True)
        return unit_rows(centred @ self.axes).astype(np.float32)

    def describe(self, encodings: pa.Table | None) -> pa.Table:
        """Each column's `name` and `kind`."""
        return pa.table({"name": self.names, "kind": pa.repeat("encoder", len(self.names))})
