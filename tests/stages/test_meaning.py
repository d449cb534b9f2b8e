from collections import Counter
from importlib import resources

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from featboost_spark import FeatBoostError
from featboost_spark.stages.meaning.distilling import distil
from featboost_spark.stages.meaning.pieces import PieceCutter
from featboost_spark.stages.meaning.steps import MeaningColumns
from featboost_spark.stages.meaning.table import WordTable, shipped_table
from featboost_spark.text.words import split_words
from tests.helpers import sample_rows


def tokens(*texts):
    return split_words(pa.array(texts, pa.string()), "rich")


@pytest.fixture(scope="module")
def table():
    return shipped_table()


@pytest.fixture(scope="module")
def columns(table):
    return MeaningColumns.fit(table, tokens(*(row["text"] for row in sample_rows())), 16)


def longest_first(word, pieces):
    found, inside = [], False
    while word:
        for end in range(len(word), 0, -1):
            part = word[:end]
            options = [f"##{part}"] * inside + [part] * (not inside or len(part.encode()) >= 3)
            if piece := next((option for option in options if option in pieces), None):
                found.append(piece)
                break
        word, inside = word[end:], bool(piece)
    return found


@settings(deadline=None, derandomize=True)
@given(
    st.sets(st.from_regex(r"(##)?[abé]{1,4}", fullmatch=True), min_size=1, max_size=20),
    st.lists(st.text("abBé'", max_size=12), max_size=8, unique=True),
)
def test_words_are_cut_into_the_longest_pieces_that_fit(pieces, words):
    ordered = sorted(pieces)
    starts, found = PieceCutter(pa.array(ordered)).cut(pa.array([words], pa.list_(pa.string())))
    cut = [[ordered[at] for at in part] for part in np.split(found, starts[1:])[:-1]]
    assert cut == [longest_first(word.lower(), pieces) for word in words]


def test_a_text_is_the_sum_of_its_words_with_damped_counts(table):
    words = ["late", "bus", "late", "late", "unbelievableness"]
    vectors = {word: table.sums(table.cutter.uses(tokens(word)))[0] for word in words}
    expected = sum((1 + np.log(n)) * vectors[word] for word, n in Counter(words).items())
    found = table.apply(pa.array([[], words, None]))
    np.testing.assert_allclose(found[1], expected / np.linalg.norm(expected), atol=1e-6)
    assert not found[[0, 2]].any()


def test_the_shipped_table_is_small_and_knows_related_words(table):
    assert (
        len((resources.files("featboost_spark.stages.meaning") / "english.npz").read_bytes()) < 15e6
    )
    one = table.apply(tokens("physician", "automobile", "furious", "🍕", "rainfall"))
    other = table.apply(tokens("doctor", "car", "angry", "pizza", "weather"))
    assert (one @ other.T).argmax(axis=1).tolist() == [0, 1, 2, 3, 4]


def test_a_table_survives_its_file_and_other_files_are_refused(table):
    small = WordTable(table.pieces[:50], table.codes[:50], table.scales[:50])
    again = WordTable.from_bytes(small.to_bytes())
    assert again.pieces == small.pieces
    np.testing.assert_array_equal(again.vectors(slice(None)), small.vectors(slice(None)))
    unsorted = WordTable(small.pieces[::-1], small.codes, small.scales)
    for data in (b"", b"words", small.to_bytes()[:-200], unsorted.to_bytes()):
        with pytest.raises(FeatBoostError, match="not a file from"):
            WordTable.from_bytes(data)


def test_a_column_is_named_by_words_that_lie_at_its_ends(columns):
    assert len(columns.names) == 16
    for place, name in enumerate(columns.names):
        number, *words = name.split()
        values = columns.apply(tokens(*(word[1:] for word in words)))[:, place]
        assert number == f"meaning{place + 1}:"
        assert (values * [1, 1, 1, -1, -1, -1] > 0.2).all()


def test_a_words_part_of_a_score_is_its_own_vectors(columns):
    text, weights = tokens("the tram was late"), np.random.default_rng(0).normal(size=16)
    contributions = columns.apply(text)[0] * weights
    parts = dict(columns.trace(text, contributions))
    alone = columns.table.sums(columns.table.cutter.uses(tokens(*parts)))
    expected = alone @ weights / np.linalg.norm(alone.sum(axis=0))
    np.testing.assert_allclose(list(parts.values()), expected, atol=1e-5)
    assert sum(parts.values()) == pytest.approx(contributions.sum())


@pytest.mark.parametrize("texts", [["same words"] * 3, ["ꀀ ꀁ", "ꀂ"], [""]])
def test_texts_that_are_alike_or_unknown_give_zeros(table, texts):
    assert not MeaningColumns.fit(table, tokens(*texts), 8).apply(tokens(*texts)).any()


def test_distilling_recovers_vectors_that_the_words_alone_hide():
    random, words = np.random.default_rng(0), np.array([f"w{n:02}" for n in range(30)])
    truth, rows = random.normal(size=(30, 8)), random.integers(30, size=(3000, 4))
    truth -= truth.mean(axis=0)
    alone = (truth + 2 * random.normal(size=(30, 8))).astype(np.float32)
    encodings = truth[rows].mean(axis=1).astype(np.float32)
    table, cosine = distil(pa.array(words), alone, pa.array(words[rows].tolist()), encodings)
    assert np.corrcoef(alone.ravel(), truth.ravel())[0, 1] < 0.6
    assert np.corrcoef(table.vectors(slice(None)).ravel(), truth.ravel())[0, 1] > 0.99
    assert cosine > 0.98
