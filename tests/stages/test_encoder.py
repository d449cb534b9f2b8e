import hashlib

import numpy as np
import onnx
import pyarrow as pa
import pytest

from featboost_spark import FeatBoostError
from featboost_spark.stages.encoder.settings import EncoderSettings
from featboost_spark.stages.encoder.weights import load_encoder
from tests.encoders import TOPICS, reference, save_encoder, topical_texts

TEXTS = [*topical_texts(30, slice(None))[0], "a b c", "bak", " ".join(TOPICS[1])]


@pytest.fixture
def folder(tmp_path):
    return save_encoder(tmp_path / "encoder")


def load(folder, **settings):
    return load_encoder(EncoderSettings(model=str(folder), **settings))


@pytest.mark.parametrize(("file", "tolerance"), [("onnx/model.onnx", 1e-6), (None, 0.03)])
def test_vectors_are_the_models_mean_over_tokens(folder, file, tolerance):
    found = load(folder, file=file).apply(pa.array(TEXTS))
    np.testing.assert_allclose(found, [reference(text) for text in TEXTS], atol=tolerance)


def test_a_model_that_asks_for_its_first_token_gets_it(folder):
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text('{"pooling_mode_cls_token": true}')
    [found] = load(folder, file="onnx/model.onnx").apply(pa.array(TEXTS[:1]))
    np.testing.assert_allclose(found, reference(TEXTS[0], first_token=True), atol=1e-6)


def test_an_8_bit_vector_does_not_depend_on_its_batch(folder):
    encoder = load(folder)
    assert encoder.batches
    alone = [encoder.apply(pa.array([text]))[0] for text in TEXTS]
    np.testing.assert_array_equal(encoder.apply(pa.array(TEXTS)), alone)


def test_a_graph_that_cannot_be_rewritten_takes_one_text_at_a_time(folder):
    model = onnx.load(folder / "onnx" / "model_quantized.onnx")
    last = [node for node in model.graph.node if node.op_type == "Mul"][-1]
    last.input.reverse()
    onnx.save(model, folder / "onnx" / "model_quantized.onnx")
    encoder = load(folder)
    assert not encoder.batches
    alone = [encoder.apply(pa.array([text]))[0] for text in TEXTS]
    np.testing.assert_array_equal(encoder.apply(pa.array(TEXTS)), alone)


def test_blank_texts_give_zeros_and_long_ones_are_cut_and_counted(folder):
    encoder = load(folder, max_tokens=5)
    found = encoder.apply(pa.array([None, " ", "bak dak gak", "bak dak gak bal bam"]))
    assert not found[:2].any()
    np.testing.assert_array_equal(found[2], found[3])
    message = encoder.forecast(pa.array(["bak", "bak dak gak bal bam"]), 1000, 1)
    assert "1,000 texts" in message
    assert "50% are long" in message


def test_the_weights_are_recorded(folder):
    digest = hashlib.sha256((folder / "onnx" / "model_quantized.onnx").read_bytes()).hexdigest()
    source = {"model": str(folder), "file": "onnx/model_quantized.onnx", "sha256": digest}
    assert load(folder).source == source


def test_missing_or_damaged_files_are_named(folder):
    with pytest.raises(FeatBoostError, match=r"has no other\.onnx"):
        load(folder, file="other.onnx")
    with pytest.raises(FeatBoostError, match="is no folder"):
        load(folder / "absent")
    (folder / "onnx" / "model_quantized.onnx").write_bytes(b"not a graph")
    with pytest.raises(FeatBoostError, match="cannot serve as an encoder"):
        load(folder)
