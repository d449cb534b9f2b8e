"""Settings of the sentence encoder."""

from pydantic import Field, PositiveInt

from featboost_spark.core.settings import Settings


class EncoderSettings(Settings):
    """Which encoder reads the texts, and how much of each."""

    model: str | None = None
    """A Hugging Face model with ONNX weights, such as Xenova/all-MiniLM-L6-v2, or a folder on the
    driver that holds one."""
    file: str | None = None
    """The model's ONNX file, such as onnx/model.onnx. By default, its 8-bit one if it has one."""
    max_tokens: int = Field(128, ge=4, le=8192)
    """A text is cut after so many of the encoder's tokens. Time grows in step with them."""


class AxesSettings(Settings):
    """How far encodings are reduced."""

    dimensions: PositiveInt = 256
    """The most dense columns made from the encoder's vectors."""
