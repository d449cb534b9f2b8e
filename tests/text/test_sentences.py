import random

import pyarrow as pa
import pytest
from nltk.tokenize import TreebankWordTokenizer

from featboost_spark.text.sentences import split_sentences


def sentences(text):
    tokens = split_sentences(pa.array([text]))
    stream = " ".join(word or "\n" for word in tokens.words.take(tokens.numbers).to_pylist())
    return [sentence.strip() for sentence in stream.split("\n") if sentence.strip()]


@pytest.mark.parametrize(
    "text",
    [
        "They'll say she can't pay $1,200.50 (about 3% more) by 10:30.",
        "Dr. Lee's state-of-the-art lab isn't in the U.S. anymore; we're sure!",
        "I'd read J. Smith, e.g. the dogs' tale -- I'VE time?",
    ],
)
def test_tokens_equal_the_treebank_tokeniser(text):
    assert sentences(text) == [" ".join(TreebankWordTokenizer().tokenize(text))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("one\ntwo\r\nthree\rfour", ["one two three four"]),
        ("one\n\ntwo\r\n \t\r\nthree\r\rfour", ["one", "two", "three", "four"]),
        (
            'He said "Go!" "Why?" So did I. Yes',
            ['He said " Go ! "', '" Why ? "', "So did I .", "Yes"],
        ),
        ("It’s good.But see example.org.", ["It 's good .", "But see example.org ."]),
        ("See https://a.org/b?c=1. Next", ["See https://a.org/b?c=1 .", "Next"]),
        ("高い。山ok", ["高 い 。", "山 ok"]),
        ("यह किताब है। हाँ", ["यह किताब है ।", "हाँ"]),
        ("hy\u00adphen " + "x" * 100, ["hyphen " + "x" * 64]),
    ],
    ids=range(8),
)
def test_sentences_end_at_stops_and_blank_lines(text, expected):
    assert sentences(text) == expected


def test_no_letter_is_lost_or_repeated():
    generator = random.Random(0)
    pieces = [*"aZ1é中ж .,'’-:/\"\n!😀\u0301\u200d", "n't", "'s", "://", "Mr"]
    for _ in range(2000):
        text = "".join(generator.choices(pieces, k=generator.randrange(15)))
        kept = "".join(sentences(text))
        assert list(filter(str.isalnum, kept)) == list(filter(str.isalnum, text))
