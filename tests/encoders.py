"""A tiny ONNX encoder that knows three topics, so that tests need no download."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic

TOPICS = [[f"{stem}{one}{two}" for one in "aeiou" for two in "klmnprst"] for stem in "bdg"]
LETTERS = "abcdefghijklmnopqrstuvwxyz"
TOKENS = [
    *("[UNK]", "[CLS]", "[SEP]"),
    *(word for topic in TOPICS for word in topic),
    *LETTERS,
    *(f"##{letter}" for letter in LETTERS),
]
_RANDOM = np.random.default_rng(0)
EMBEDDINGS = (0.3 * _RANDOM.normal(size=(len(TOKENS), 16))).astype(np.float32)
EMBEDDINGS[3:123] += np.repeat(_RANDOM.normal(size=(3, 16)), 40, axis=0)
WEIGHTS = (_RANDOM.normal(size=(16, 16)) / 8).astype(np.float32)


def reference(text, first_token=False):
    """The 32-bit model's vector for a text of whole tokens."""
    ids = [TOKENS.index(token) for token in ["[CLS]", *text.split(), "[SEP]"]]
    states = np.tanh(EMBEDDINGS[ids] @ WEIGHTS)
    vector = states[0] if first_token else states.mean(axis=0)
    return vector / np.linalg.norm(vector)


def topical_texts(count, words, seed=0):
    """Texts of three words from this slice of a topic's, and their topics."""
    random, topics = np.random.default_rng(seed), np.arange(count) % 3
    texts = [" ".join(random.choice(TOPICS[topic][words], 3)) for topic in topics]
    return texts, [f"c{topic}" for topic in topics]


def save_encoder(folder):
    """A folder as Hugging Face lays one out, with a 32-bit and an 8-bit graph."""
    nodes = [
        helper.make_node("Gather", ["embeddings", "input_ids"], ["embedded"]),
        helper.make_node("MatMul", ["embedded", "weights"], ["mixed"]),
        helper.make_node("Tanh", ["mixed"], ["last_hidden_state"]),
    ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])],
        [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, [None, None, 16])],
        list(map(numpy_helper.from_array, (EMBEDDINGS, WEIGHTS), ("embeddings", "weights"))),
    )
    full = folder / "onnx" / "model.onnx"
    full.parent.mkdir(parents=True)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8), full
    )
    quantize_dynamic(
        full, full.with_stem("model_quantized"), ["MatMul"], per_channel=True, reduce_range=True
    )
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: place for place, token in enumerate(TOKENS)},
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder
