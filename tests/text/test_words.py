import random

import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from featboost_spark.text.words import split_words


def words(text, **options):
    return split_words(pa.array([text]), **options).to_pylist()[0]


@pytest.mark.parametrize("lowercase", [True, False])
def test_plain_equals_scikit_learn_on_random_mixtures_of_scripts(lowercase):
    generator = random.Random(0)
    alphabet = "abAB1_ .'’\n\0éÉßẞΣσΑİıȺЖж中かकि्ก้٣²½😀\u0301\u200d𐐀"
    texts = ["".join(generator.choices(alphabet, k=generator.randrange(40))) for _ in range(3000)]
    analyse = TfidfVectorizer(lowercase=lowercase).build_analyzer()
    found = split_words(pa.array(texts), lowercase=lowercase)
    assert found.to_pylist() == [analyse(text) for text in texts]
    found.validate(full=True)
    assert found.type == pa.list_(pa.dictionary(pa.int32(), pa.string()))
    dictionary = found.values.dictionary.to_pylist()
    assert len(dictionary) == len(set(dictionary))


def test_plain_equals_scikit_learn_on_each_character():
    codes = [*range(0xD800), *range(0xE000, 0x20100)]
    text = " ".join(chr(code) * 2 for code in codes if chr(code) not in "Σİ")
    assert words(text) == TfidfVectorizer().build_analyzer()(text)


def test_nulls_slices_and_empty_arrays():
    texts = pa.array(["one two", None, "", "three four", "five"])
    assert split_words(texts[1:4]).to_pylist() == [[], [], ["three", "four"]]
    assert split_words(texts[3:]).to_pylist() == [["three", "four"], ["five"]]
    assert split_words(texts[:0]).to_pylist() == []
    assert split_words(pa.array([None], pa.string())).to_pylist() == [[]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I don’t, DON'T!?", "i don't don't ! ?"),
        ("'tis the dogs' a''b", "tis the dogs a b"),
        ("$5 or 5€", "$ 5 or 5 €"),
        ("हिन्दी भाषा مُحَمَّد", "हिन्दी भाषा مُحَمَّد"),
        ("東京タワーabc中", "東 京 タ ワ ー abc 中"),
        ("น้ำดี", "น้ ำ ดี"),
        ("ok😀😀❤️👍🏽🇫🇷🇩🇪", "ok 😀 😀 ❤ 👍 🇫🇷 🇩🇪"),
        ("soft\u00adhyphen \u0301x", "softhyphen x"),
        ("é" * 1_000_000 + " end", "é" * 64 + " end"),
    ],
    ids=range(9),
)
def test_rich_keeps_what_plain_drops(text, expected):
    assert words(text, style="rich") == expected.split()
