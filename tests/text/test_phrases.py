import io
import pickle
import random

import numpy as np
import pyarrow as pa
import pytest

from featboost_spark.errors import FeatBoostError
from featboost_spark.text.phrase_model import PhraseModel, shipped_weights
from featboost_spark.text.phrases import MOST_WORDS, extract_phrases

PAPER = (
    "This paper describes our attempt to unify entity extraction and collaborative filtering "
    "to boost the feature space."
)


@pytest.fixture(scope="module")
def model():
    return PhraseModel.from_bytes(shipped_weights())


def phrases(text, model):
    return extract_phrases(pa.array([text]), model).to_pylist()[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PAPER, "paper|attempt|entity extraction|collaborative filtering|feature space"),
        ("She gave them 3 red apples and something for John's dog.", "red apples|john|dog"),
        ("The dog saw the dog.", "dog|dog"),
        ("Computer Science\n\nResearch Group", "computer science|research group"),
        ("Computer Science\nDepartment", "computer science department"),
        ("Der schnelle Fuchs springt.", "der|schnelle|fuchs|springt"),
        ("Быстрая лиса, ΟΔΟΣ", "быстрая|лиса|οδος"),
        ("東京都。山", "東京|京都|山"),
    ],
    ids=range(8),
)
def test_entities_follow_their_rules(text, expected, model):
    assert phrases(text, model) == expected.split("|")


def test_a_long_phrase_is_cut_without_losing_words(model):
    text = "Stanford University Computer Science Department Research Group"
    found = phrases(text, model)
    assert " ".join(found) == text.lower()
    assert max(len(phrase.split()) for phrase in found) == MOST_WORDS


def test_a_text_gives_the_same_phrases_alone_and_in_a_batch(model):
    generator = random.Random(0)
    pieces = [*PAPER.split(), *".,!'’İȺ中文ж😀", "\n\n", "can't", "42", "Zürich", "\0"]
    texts = [" ".join(generator.choices(pieces, k=generator.randrange(250))) for _ in range(700)]
    together = extract_phrases(pa.array(texts), model)
    together.validate(full=True)
    assert together.type == pa.list_(pa.dictionary(pa.int32(), pa.string()))
    assert together.to_pylist() == [phrases(text, model) for text in texts]


def test_nulls_slices_and_empty_arrays(model):
    texts = pa.array(["a cat", None, "", "?!", "the dog"])
    assert extract_phrases(texts[1:], model).to_pylist() == [[], [], [], ["dog"]]
    assert extract_phrases(texts[:0], model).to_pylist() == []


@pytest.mark.parametrize("unit", ["a", "a.", "a://", "a'", "dog ", "Ⱥ ", "中", "!?", ". "])
def test_endless_input_gives_bounded_phrases(unit, model):
    found = extract_phrases(pa.array([unit * 200_000 + " . The dog"]), model)
    assert max(map(len, found.values.dictionary.to_pylist())) < 65 * MOST_WORDS


def test_a_model_survives_pickling_and_saving(model):
    rebuilt = PhraseModel(model.tags, model.lexicon, model.rules, model.weights)
    for copy in (pickle.loads(pickle.dumps(model)), PhraseModel.from_bytes(rebuilt.to_bytes())):
        assert phrases(PAPER, copy) == phrases(PAPER, model)
    assert len(pickle.dumps(model)) < 2_000_000


def altered(name, change):
    arrays = dict(np.load(io.BytesIO(shipped_weights())))
    file = io.BytesIO()
    np.savez(file, **{**arrays, name: change(arrays[name])})
    return file.getvalue()


def test_a_damaged_model_is_refused():
    whole = shipped_weights()
    for data in (
        b"",
        b"not a model",
        whole[:-100],
        whole[:5000] + bytes(50) + whole[5050:],
        altered("weights", lambda weights: weights[:10]),
        altered("conditions", lambda conditions: conditions + 1000),
        altered("tags", lambda tags: tags.astype(object)),
    ):
        with pytest.raises(FeatBoostError, match="damaged"):
            PhraseModel.from_bytes(data)


def test_a_newer_model_asks_for_an_upgrade():
    with pytest.raises(FeatBoostError, match="Upgrade"):
        PhraseModel.from_bytes(altered("version", lambda version: version + 1))
