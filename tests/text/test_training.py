import gzip
import random

import numpy as np
import pyarrow as pa
import pytest
from nltk.chunk import ChunkScore, conlltags2tree

from featboost_spark.errors import FeatBoostError
from featboost_spark.text import chunker, tagger
from featboost_spark.text.forms import word_forms
from featboost_spark.text.phrase_model import PhraseModel, shipped_weights
from featboost_spark.text.phrase_training import evaluate, train_phrase_model
from featboost_spark.text.phrases import extract_phrases
from featboost_spark.text.tagger_training import encode_rules, learn_rules, nltk_sentences
from featboost_spark.text.treebanks import as_stream, read_sentences

CONLLU = (
    "# text = Don't\n"
    "1-2\tDon't\t_\t_\t_\t_\t_\t_\t_\t_\n"
    "1\tDo\tdo\tAUX\tVB\t_\t0\troot\t_\t_\n"
    "2\tn't\tnot\tPART\tRB\t_\t1\tadvmod\t_\t_\n"
    "2.1\tgo\tgo\tVERB\tVB\t_\t_\t_\t_\t_\n"
)


def write_grammar(path, seed, count=150):
    """Sentences in which only the context tells nouns from verbs."""
    generator = random.Random(seed)

    def word():
        return generator.choice(["fish", "watch", "duck", "train", "book"])

    def phrase():
        return ["the DT B-NP", *["old JJ I-NP"] * generator.randrange(2), f"{word()} NN I-NP"]

    def sentence():
        objects = [line for _ in range(generator.randrange(3)) for line in phrase()]
        return "\n".join([*phrase(), "will MD B-VP", f"{word()} VB I-VP", *objects, ". . O"])

    path.write_text("\n\n".join(sentence() for _ in range(count)))
    return path


def test_training_learns_a_grammar_and_repeats_exactly(tmp_path):
    (tmp_path / "web").write_text(CONLLU)
    paths = [write_grammar(tmp_path / "train", 0), tmp_path / "web"]
    data = train_phrase_model(paths).to_bytes()
    assert train_phrase_model(paths).to_bytes() == data
    model = PhraseModel.from_bytes(data)
    scores = evaluate(model, [write_grammar(tmp_path / "test", 1)])
    assert scores == {"pos_accuracy": 1, "np_f1_given_tags": 1, "np_f1_own_tags": 1}
    assert list(evaluate(model, [tmp_path / "web"])) == ["pos_accuracy"]
    found = extract_phrases(pa.array(["the old duck will book the train."]), model)
    assert found.to_pylist() == [["old duck", "train"]]


def test_one_sentence_trains_a_model_without_rules(tmp_path):
    model = train_phrase_model([write_grammar(tmp_path / "train", 0, count=1)])
    model = PhraseModel.from_bytes(model.to_bytes())
    assert len(model.rules.changes) == 0
    assert len(extract_phrases(pa.array(["the fish", "new words"]), model)) == 2


def test_rules_apply_as_nltk_applies_them():
    generator = np.random.default_rng(0)
    properties = generator.integers(1, 4, (12, 4)).astype(np.uint64)
    properties += np.array([0, 100, 200, 300], np.uint64)
    properties[0] = [0, 100, 200, 300]

    def stream(count):
        lengths = generator.integers(1, 9, count)
        parts = [[*generator.integers(1, 12, length), 0, 0] for length in lengths]
        return np.concatenate([[0, 0], *parts]).astype(np.int32)

    numbers = stream(600)
    noise = np.where(numbers, generator.integers(1, 4, len(numbers)), 0)
    reference = learn_rules(properties[numbers], noise)
    assert len(reference.rules()) > 20
    numbers = stream(11_000)  # Long enough to cross the edges of blocks.
    guesses = tagger.Guesses(properties, np.ones(12, bool))
    found = tagger.tag_tokens(numbers, guesses, encode_rules(reference))
    sentences = nltk_sentences(properties[numbers], numbers)
    tagged = reference.tag_sents([token for token, _ in sentence] for sentence in sentences)
    assert found[numbers > 0].tolist() == [tag for row in tagged for _, tag in row if tag]


@pytest.fixture
def random_stream(tmp_path):
    """Shuffled lines, on which the shipped chunker makes mistakes of every kind."""
    path = write_grammar(tmp_path / "test", 0)
    lines = path.read_text().split("\n")
    random.Random(0).shuffle(lines)
    path.write_text("\n".join(lines))
    model = PhraseModel.from_bytes(shipped_weights())
    stream = as_stream(read_sentences([path]), model.tags)
    forms = word_forms(stream.words)
    properties = chunker.word_properties(forms, tagger.guess_tags(forms, model.lexicon))
    return path, model, stream, (stream.numbers, stream.given_tags, properties)


def test_chunks_follow_the_tree_of_three_svms(random_stream):
    _, model, stream, tokens = random_stream
    weights = np.random.default_rng(0).integers(-99, 99, model.weights.shape, np.int8)
    chunks = chunker.chunk_tokens(*tokens, weights)
    bi, io, ob = (weights[chunker.training_slots(*tokens, chunks)].sum(axis=1) > 0).T
    real = stream.numbers > 0
    begins = bi | (np.roll(chunks, 1)[real] == chunker.OUTSIDE)
    from_ob = np.where(ob, chunker.OUTSIDE, chunker.BEGIN)
    from_io = np.where(io, chunker.INSIDE, chunker.OUTSIDE)
    np.testing.assert_array_equal(chunks[real], np.where(begins, from_ob, from_io))


def test_np_f1_equals_nltks(random_stream):
    path, model, stream, tokens = random_stream
    score, names = ChunkScore(), ["O", "B-NP", "I-NP"]
    both = (stream.chunks, chunker.chunk_tokens(*tokens, model.weights))
    score.score(*(conlltags2tree([("w", "t", names[c]) for c in chunks]) for chunks in both))
    assert 0 < score.f_measure() < 1
    assert evaluate(model, [path])["np_f1_given_tags"] == pytest.approx(score.f_measure())


@pytest.mark.parametrize(
    "save", [str.encode, lambda text: gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig"))]
)
def test_formats_are_told_apart_by_content(tmp_path, save):
    (tmp_path / "a").write_bytes(save(CONLLU))
    (tmp_path / "b").write_bytes(save("# # B-NP\n5\tCD\tI-NP\n"))
    assert read_sentences([tmp_path / "a", tmp_path / "b"]) == [
        [("Do", "VB", ""), ("n't", "RB", "")],
        [("#", "#", "B-NP"), ("5", "CD", "I-NP")],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read"),
        (b"\x1f\x8b\x08", "Cannot read"),
        (b"\n", "no sentences"),
        (b"caf\xe9 NN B-NP", "not UTF-8"),
        (b"a DT B-NP\njust some prose", "line 2"),
        (CONLLU.encode() + b"3\tshort\n", "line 6"),
        (CONLLU.replace("RB", "_").encode(), "XPOS"),
        (CONLLU.replace("RB", "NN").encode(), "CoNLL-2000 file"),
        (b"dog NOUN B-NP", "Penn"),
    ],
)
def test_an_unusable_file_gets_an_error_that_names_the_cause(tmp_path, content, message):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    with pytest.raises(FeatBoostError, match=message):
        train_phrase_model([tmp_path / "file"])
