"""The step from a text's words to a few dense, named columns."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from featboost_spark.core.plain import Tokens
from featboost_spark.core.step import PlainStep
from featboost_spark.core.tags import saved_as
from featboost_spark.core.vectors import unit_rows
from featboost_spark.stages.meaning.axes import axis_names, frequent_words, principal_axes
from featboost_spark.stages.meaning.table import WordTable

KIND = "meaning"
_PRIOR_ROWS = 8  # Keeps words of a few texts out of the columns' names.


@saved_as("meaning-columns")
@dataclass(frozen=True)
class MeaningColumns(PlainStep):
    """A table that has been centred on a corpus and cut to that corpus's main axes."""

    table: WordTable
    names: list[str]

    @staticmethod
    def fit(table: WordTable, tokens: pa.ListArray, count: int) -> "MeaningColumns":
        """At most `count` columns, for texts like these."""
        uses = table.cutter.uses(tokens)
        sums, totals = table.sums(uses), uses.matrix(len(table.lengths)) @ table.lengths
        sums, totals = sums[totals > 0], totals[totals > 0, None]
        # Each piece gives up its share of the mean, so a text's vector stays a plain sum.
        mean = (sums / totals).sum(axis=0) / max(len(sums), 1)
        centred = sums - totals * mean
        differ = np.linalg.norm(centred, axis=1) > 1e-4 * totals[:, 0]
        axes = principal_axes(unit_rows(centred[differ]), count).astype(np.float32)
        own = table.projected(axes, mean)

        words, present = frequent_words(tokens)
        each = pa.ListArray.from_arrays(np.arange(len(words) + 1, dtype=np.int32), words)
        holders = present.getnnz(axis=0)
        positions = own.apply(each) * (holders / (holders + _PRIOR_ROWS))[:, None]
        return MeaningColumns(own, axis_names(KIND, words, positions))

    def apply_plain(self, tokens: pa.ListArray | Tokens) -> np.ndarray:
        """float32[texts, columns], in rows of length 1. Without a known piece, a row is 0."""
        return self.table.apply_plain(tokens)

    def describe(self, tokens: None) -> pa.Table:
        """Each column's `name` and `kind`."""
        return pa.table({"name": self.names, "kind": pa.repeat(KIND, len(self.names))})

    def trace(self, tokens: pa.ListArray, contributions: np.ndarray) -> list[tuple[str, float]]:
        """Divide what one text's columns add to a score, [columns], among the text's words.

        Returns each word with its part, the weightiest first. The parts sum to the whole.
        """
        uses, words = self.table.cutter.uses(tokens), Tokens.of(tokens).words
        parts = self.table.vectors(uses.pieces).astype(np.float64) * uses.weights[:, None]
        sums = parts.sum(axis=0)
        rates = np.divide(contributions, sums, out=np.zeros(len(sums)), where=sums != 0)
        by_word = np.bincount(uses.words, parts @ rates)
        order = np.argsort(-abs(by_word), kind="stable")
        return [(words[at].as_py(), float(by_word[at])) for at in order if by_word[at]]
