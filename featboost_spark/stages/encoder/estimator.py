"""Texts to a sentence encoder's vectors, and those to a few named columns."""

from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featboost_spark.core.block import Block
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.params import Configured
from featboost_spark.engine.stage import Stage, StageModel
from featboost_spark.stages.encoder.settings import AxesSettings, EncoderSettings
from featboost_spark.stages.encoder.steps import Encoder, EncoderAxes
from featboost_spark.stages.encoder.weights import load_encoder
from featboost_spark.stages.meaning.axes import axis_names, frequent_words, principal_axes
from featboost_spark.stages.meaning.estimator import word_sample
from featboost_spark.text.pages import as_pages

_SURVEYED_ROWS, _SURVEYED_CHARACTERS = 400, 100_000
_PRIOR_ROWS = 20  # Keeps words of a few texts out of the columns' names.


class _EncoderParams(Configured):
    settings_class = EncoderSettings
    reads: ClassVar = {"inputCol": "text"}
    writes: ClassVar = {"outputCol": "encoding"}


class SentenceEncoderModel(_EncoderParams, StageModel):
    """Gives each text its encoding, of length 1. It holds the weights, and needs no network."""

    step: Encoder

    def forecast(self, data: Blocks) -> str:
        """Sentences on how long these texts will take, and on how many are cut."""
        column = self.column("inputCol")

        def starts(block: Block) -> dict[str, pa.Array]:
            texts = as_pages(block[column]).field("text")
            return {column: pc.utf8_slice_codeunits(texts, 0, _SURVEYED_CHARACTERS)}

        texts = data.sample(_SURVEYED_ROWS, "survey").add(starts, []).collect(column)[column]
        cores = min(data.cluster.cores, data.dataset.partitions)
        return self.step.forecast(texts, data.count(), cores)


class SentenceEncoder(_EncoderParams, Stage):
    """A pretrained sentence encoder. Fitting learns nothing: it fetches the weights, once."""

    model_class = SentenceEncoderModel

    def learn(self, data: Blocks) -> StageModel:
        """The findings are the weights' `model`, `file` and `sha256`, and the vectors' `width`."""
        step = load_encoder(self.settings)
        return self.model_class.of(self, step, {**step.source, "width": step.width})


class _AxesParams(Configured):
    settings_class = AxesSettings
    reads: ClassVar = {"inputCol": "encoding"}
    learns_from: ClassVar = {"tokensCol": "tokens"}
    writes: ClassVar = {"outputCol": "encoder_columns"}


class EncoderColumnsModel(_AxesParams, StageModel):
    """Gives each encoding's place along the fitted axes, as a vector of length 1."""

    step: EncoderAxes


class EncoderColumns(_AxesParams, Stage):
    """The encodings' main axes, each named by the words of the texts at its two ends."""

    model_class = EncoderColumnsModel

    def learn(self, data: Blocks) -> StageModel:
        """Find the axes on a sample."""
        column, tokens = self.column("inputCol"), self.column("tokensCol")
        sample = word_sample(data, tokens, column)
        mean = sample[column].mean(axis=0, dtype=np.float64)
        centred = sample[column] - mean
        axes = principal_axes(centred, self.settings.dimensions)
        words, present = frequent_words(sample[tokens])
        positions = present.T @ (centred @ axes) / (present.getnnz(axis=0) + _PRIOR_ROWS)[:, None]
        step = EncoderAxes(mean, axes, axis_names("encoder", words, positions))
        return self.model_class.of(self, step, {"dimensions": len(step.names)})
