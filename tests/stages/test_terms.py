import itertools

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from featboost_spark.errors import FeatBoostError
from featboost_spark.stages.terms.estimator import EntityVectorizer, TermVectorizer
from featboost_spark.stages.tokens.estimator import WordTokenizer

WORDS = ["the", "tram", "Naïve", "straße", "поезд", "x", "late", "42", "again", "bins", "running"]


@pytest.fixture(scope="module")
def texts():
    random = np.random.default_rng(0)
    shares = 1 / np.arange(1, len(WORDS) + 1)
    return [
        " ".join(random.choice(WORDS, random.integers(0, 12), p=shares / shares.sum()))
        for _ in range(80)
    ]


def by_name(model, frame):
    rows = np.array([row.features.toArray() for row in model.transform(frame).collect()])
    names = model.step.features["name"].to_pylist()
    return sorted(names), rows[:, np.argsort(names)]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ngram_range": (1, 3), "min_df": 2, "sublinear_tf": True, "max_df": 0.5},
        {"ngram_range": (2, 2), "binary": True, "norm": "l1", "smooth_idf": False},
        {"use_idf": False, "norm": None, "max_features": 3, "min_df": 0.1},
        {"stop_words": "english", "ngram_range": (1, 2)},
    ],
)
def test_values_equal_scikit_learns(spark, texts, options):
    reference = TfidfVectorizer(**options)
    expected = reference.fit_transform(texts).toarray()
    options = dict(options)
    tokenizer = WordTokenizer(stopWords=options.pop("stop_words", []))
    frame = tokenizer.transform(spark.createDataFrame([(text,) for text in texts], ["text"]))
    model = TermVectorizer(TermVectorizer.settings_class(**options)).fit(frame)
    names, rows = by_name(model, frame)
    assert names == list(reference.get_feature_names_out())
    np.testing.assert_allclose(rows, expected, atol=1e-12)


def test_character_ngrams_equal_a_plain_enumeration(spark, texts):
    def terms(words):
        for word in words:
            yield word
            padded = f"<{word}>"
            for length in (3, 4):
                for first in range(len(padded) - length + 1 if length < len(padded) else 0):
                    yield f"*{padded[first : first + length]}*".replace("*<", "").replace(">*", "")

    tokens = [text.split() for text in texts]
    reference = TfidfVectorizer(analyzer=terms)
    expected = reference.fit_transform(tokens).toarray()
    frame = spark.createDataFrame([(words,) for words in tokens], "tokens array<string>")
    names, rows = by_name(TermVectorizer(charNgramRange=(3, 4)).fit(frame), frame)
    assert names == list(reference.get_feature_names_out())
    np.testing.assert_allclose(rows, expected, atol=1e-12)


def test_entity_rows_are_divided_by_their_largest_count(spark):
    phrases = [(["bus", "bus", "red door", "once"],), (["red door", "bus"],), ([],), (None,)]
    frame = spark.createDataFrame(phrases, "phrases array<string>")
    names, rows = by_name(EntityVectorizer().fit(frame), frame)
    assert names == ["bus", "red door"]
    assert rows.tolist() == [[1, 0.5], [1, 1], [0, 0], [0, 0]]


def test_a_corpus_with_no_term_in_common_is_refused(spark):
    frame = spark.createDataFrame([(["one"],), (["two"],)], "phrases array<string>")
    with pytest.raises(FeatBoostError, match="min_df=2"):
        EntityVectorizer().fit(frame)


def test_a_pages_fields_count_under_their_own_names(spark):
    page = "<html><title>Bus times</title><body><p>See the <a href='x'>map</a></p></body></html>"
    frame = spark.createDataFrame([(page,), ("a<b plain",)], ["text"])
    tokens = [
        row.tokens for row in WordTokenizer(fields=["title", "links"]).transform(frame).collect()
    ]
    assert tokens == [
        ["bus", "times", "see", "the", "map", "title:bus", "title:times", "links:map"],
        ["plain"],
    ]


def test_each_kind_of_term_equals_a_plain_enumeration_with_its_own_norm(spark, texts):
    def size(words):
        bands = {1: "1-1", 2: "2-2", 3: "3-3", 4: "4-5", 6: "6-7", 8: "8-10", 11: "11-15"}
        return [f"size:{band}" for least, band in bands.items() if least <= len(words)][-1:]

    kinds = {
        "word": (1, lambda words: words),
        "ngram": (1, lambda words: [" ".join(pair) for pair in itertools.pairwise(words)]),
        "prefix": (1, lambda words: [f"{w[:n]}*" for w in words for n in (2, 5) if len(w) >= n]),
        "lead": (0.5, lambda words: [f"lead:{word}" for word in words[:3]]),
        "size": (0.3, size),
    }
    tokens = [text.split() for text in texts]
    expected, described = {}, {}
    for kind, (weight, terms) in kinds.items():
        reference = TfidfVectorizer(analyzer=terms)
        values = weight * reference.fit_transform(tokens).toarray()
        expected |= dict(zip(reference.get_feature_names_out(), values.T, strict=True))
        described |= dict.fromkeys(reference.get_feature_names_out(), kind)
    frame = spark.createDataFrame([(words,) for words in tokens], "tokens array<string>")
    options = {"prefixLengths": [2, 5], "leadWords": 3, "sizeTerm": True, "ngramRange": (1, 2)}
    model = TermVectorizer(kindWeights={"lead": 0.5, "size": 0.3}, **options).fit(frame)
    names, rows = by_name(model, frame)
    assert {row["name"]: row["kind"] for row in model.step.features.to_pylist()} == described
    np.testing.assert_allclose(rows.T, [expected[name] for name in names], atol=1e-12)
