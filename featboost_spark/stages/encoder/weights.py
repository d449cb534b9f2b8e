"""An encoder's files, from a folder or from Hugging Face. Only data is read, never code."""

import hashlib
import json
from pathlib import Path

from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.encoder.settings import EncoderSettings
from featboost_spark.stages.encoder.steps import Encoder, require_extra

# In order of preference. The 8-bit files are a quarter of the size, and about twice as fast.
_GRAPHS = (
    "onnx/model_quantized.onnx",
    "onnx/model_quint8_avx2.onnx",
    "model_quantized.onnx",
    "onnx/model.onnx",
    "model.onnx",
)
_EXAMPLE = "Xenova/all-MiniLM-L6-v2"


def load_encoder(settings: EncoderSettings) -> Encoder:
    """The step for the settings' model, with all its weights. A name is fetched, or found in
    Hugging Face's cache. The encoder is tried once, so that a bad file fails here."""
    if not (model := settings.model):
        raise FeatBoostError(f"Name an encoder, such as {_EXAMPLE}.")
    require_extra("huggingface_hub", "onnx", "onnxruntime", "tokenizers")
    file, graph = _required(model, [settings.file] if settings.file else list(_GRAPHS))
    _, tokenizer = _required(model, ["tokenizer.json"])
    pooling, config = _read(model, "1_Pooling/config.json"), _read(model, "config.json")
    try:
        first_token = json.loads(pooling or "{}").get("pooling_mode_cls_token", False)
        positions = json.loads(config or "{}").get("max_position_embeddings", settings.max_tokens)
        if settings.max_tokens > positions:
            raise ValueError(f"it reads at most {positions} tokens, so lower encoder.max_tokens")
        source = {"model": model, "file": file, "sha256": hashlib.sha256(graph).hexdigest()}
        graph, batches = _prepared(graph)
        encoder = Encoder(graph, tokenizer, settings.max_tokens, first_token, batches, source)
        _ = encoder.width
    except Exception as error:  # The libraries' errors share no narrower class.
        raise FeatBoostError(f"{model} ({file}) cannot serve as an encoder: {error}") from error
    return encoder


def _prepared(graph: bytes) -> tuple[bytes, bool]:
    """The graph to run, and whether texts may share a batch."""
    import onnx

    from featboost_spark.stages.encoder.quantisation import quantise_per_token

    model = onnx.load_model_from_string(graph)
    if any(map(onnx.external_data_helper.uses_external_data, model.graph.initializer)):
        raise ValueError("its weights lie in other files, so choose another with encoder.file")
    batches = quantise_per_token(model)
    return model.SerializeToString(), batches


def _required(model: str, files: list[str]) -> tuple[str, bytes]:
    """The name and content of the first of these files that the model has."""
    for file in files:
        if content := _read(model, file):
            return file, content
    raise FeatBoostError(
        f"The encoder {model} has no {' or '.join(files)}, or it cannot be reached. Name a model "
        f"with ONNX weights, such as {_EXAMPLE}, or a folder that holds one."
    )


def _read(model: str, file: str) -> bytes | None:
    """None where the model has no such file."""
    from huggingface_hub import errors, hf_hub_download

    if (folder := Path(model).expanduser()).is_dir():
        return (folder / file).read_bytes() if (folder / file).is_file() else None
    try:
        return Path(hf_hub_download(model, file)).read_bytes()
    except errors.EntryNotFoundError:
        return None
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise FeatBoostError(
            f"The encoder {model!r} is no folder, and Hugging Face did not give it: {cause}"
        ) from error
