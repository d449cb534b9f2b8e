"""Tokens to a few dense columns that know what the words mean."""

from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.block import Block
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.hadoop import locate
from featboost_spark.engine.params import Configured
from featboost_spark.engine.stage import Stage, StageModel
from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.meaning.settings import MeaningSettings
from featboost_spark.stages.meaning.steps import MeaningColumns
from featboost_spark.stages.meaning.table import WordTable, shipped_table

_SAMPLE_ROWS, _SAMPLE_WORDS = 5000, 256  # More find no better axes.


class _MeaningParams(Configured):
    settings_class = MeaningSettings
    reads: ClassVar = {"inputCol": "tokens"}
    writes: ClassVar = {"outputCol": "meaning"}


class WordVectorsModel(_MeaningParams, StageModel):
    """Gives each list of words a dense vector of length 1. `step.names` names the columns."""

    step: MeaningColumns


class WordVectors(_MeaningParams, Stage):
    """Sums each text's word vectors, along the axes on which the fitted texts differ most.

    It uses no labels. `findings["known_words"]` is the share of words that the table has whole:
    0.8 or more for text in its language.
    """

    model_class = WordVectorsModel

    def learn(self, data: Blocks) -> StageModel:
        """Find the axes on a sample."""
        if not self.settings.dimensions:
            raise FeatBoostError("WordVectors needs dimensions of at least 1.")
        table, column = self._table(data), self.column("inputCol")
        tokens = word_sample(data, column)[column]
        step = MeaningColumns.fit(table, tokens, self.settings.dimensions)
        known = pc.mean(pc.is_in(pc.utf8_lower(tokens.flatten()), table.pieces)).as_py()
        findings = {"dimensions": len(step.names), "known_words": known or 0.0}
        return self.model_class.of(self, step, findings)

    def _table(self, data: Blocks) -> WordTable:
        if self.settings.vectors is None:
            return shipped_table()
        location = locate(self.settings.vectors, data.cluster.context)
        if not location.exists() or location.is_dir():
            raise FeatBoostError(f"meaning.vectors names {location}, which is not a file.")
        return WordTable.from_bytes(location.read_bytes())


def word_sample(data: Blocks, tokens: str, *others: str) -> Block:
    """A few thousand rows on the driver: the first words of `tokens`, and the other columns."""

    def first_words(block: Block) -> dict[str, pa.ListArray]:
        return {tokens: pc.list_slice(block[tokens], 0, _SAMPLE_WORDS).cast(pa.list_(pa.string()))}

    return data.sample(_SAMPLE_ROWS, "axes").add(first_words, []).collect(tokens, *others)
