import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

import featboost_spark
from featboost_spark.recipes.loading import load_recipe
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.run import run

LATIN = [
    "".join(letters) for letters in np.random.default_rng(0).choice([*"abcdefghij"], (40000, 7))
]
HAN = [chr(0x4E00 + place) for place in range(3000)]


def topical(count, words=LATIN[:3000], topic_words=150, gap=" "):
    """Three classes. A third of each text's words come from its class's own."""
    random = np.random.default_rng(1)
    labels = np.arange(count) % 3
    own = labels[:, None] * topic_words + random.integers(topic_words, size=(count, 8))
    shared = random.integers(3 * topic_words, len(words), size=(count, 16))
    rows = random.permuted(np.hstack([own, shared]), axis=1)
    return [gap.join(words[at] for at in row) for row in rows], [f"c{n}" for n in labels]


@pytest.fixture
def run_auto(spark, tmp_path):
    def run_on(texts, labels, tested=0, **settings):
        """The last `tested` rows are the test set."""
        table = pa.table({"text": texts, "label": pa.array(labels, pa.string())})
        train, test = tmp_path / "train.parquet", tmp_path / "test.parquet"
        pq.write_table(table[: len(table) - tested], train)
        pq.write_table(table[len(table) - tested :], test)
        recipe = load_recipe("auto", {"baseline": False, "test_share": 0} | settings)
        out = str(tmp_path / "out")
        return run(Request(str(train), out, str(test) if tested else None, recipe, overwrite=True))

    return run_on


def test_a_tenth_of_the_words_serve_an_ordinary_linear_model(run_auto, tmp_path):
    texts, labels = topical(1500, LATIN)
    metrics = run_auto(texts, labels, 300)
    found = metrics["findings"]["auto"]
    words = len(TfidfVectorizer().fit(texts[:-300]).vocabulary_)
    assert metrics["features"] == found["budget"] == words // 10 > 1000
    train, test = (featboost_spark.read_features(tmp_path / "out", s) for s in ("train", "test"))
    refitted = LinearSVC(C=0.5).fit(train.matrix, train.labels).score(test.matrix, test.labels)
    assert min(refitted, metrics["accuracy"], found["validation_accuracy"]) > 0.97
    accuracies = {point["features"]: point["accuracy"] for point in found["curve"]}
    assert accuracies[min(accuracies)] < accuracies[words // 10] == found["validation_accuracy"]
    for decision in found["decisions"]:
        assert decision["choice"] in [trial["option"] for trial in decision["tried"]]


def test_shuffled_labels_validate_at_chance_even_where_texts_repeat(run_auto):
    texts, labels = topical(900)
    shuffled = np.random.default_rng(0).permutation(labels).tolist()
    found = run_auto(2 * texts, 2 * shuffled, max_features=300)["findings"]["auto"]
    assert found["validation_accuracy"] == pytest.approx(1 / 3, abs=0.05)


def test_unlabelled_rows_make_up_for_few_labels(run_auto, tmp_path):
    texts, labels = topical(1200, topic_words=250)
    labels[12:900] = [None] * 888
    alone = run_auto(texts, labels, 300, **{"auto.components": 0})
    helped = run_auto(texts, labels, 300, **{"auto.components": 8})
    assert helped["accuracy"] > max(alone["accuracy"] + 0.2, 0.9)
    assert helped["findings"]["auto"]["guessed_labels"] > 500
    written = featboost_spark.read_features(tmp_path / "out", "unlabelled")
    assert len(written.names) <= 1000
    assert written.rows["label"].null_count == 888
    model = featboost_spark.load(tmp_path / "out")
    assert model.transform([""]).nnz == 0
    tested = featboost_spark.read_features(tmp_path / "out", "test").matrix.toarray()
    again = model.transform(texts[900:]).toarray()
    np.testing.assert_allclose(np.sort(again, axis=0), np.sort(tested, axis=0), atol=1e-6)


def test_fifty_texts_without_spaces_and_a_class_of_one(run_auto, tmp_path):
    texts, labels = topical(79, HAN, topic_words=20, gap="")
    metrics = run_auto(["Где мой заказ?", *texts], ["alone", *labels], 30)
    assert metrics["accuracy"] > 0.9
    assert featboost_spark.load(tmp_path / "out").predict(["где же заказ"]) == ["alone"]


def test_without_labels_the_columns_are_common_terms_and_components(run_auto, tmp_path):
    texts, _ = topical(200)
    metrics = run_auto([f"{text} always" for text in texts], [None] * 200, max_features=40)
    described = pq.read_table(tmp_path / "out" / "feature_names.parquet").to_pydict()
    assert (metrics["features"], described["kind"].count("component")) == (40, 10)
    assert "always" in described["name"]


def test_a_large_corpus_is_sampled_and_a_small_class_stays_whole(run_auto, tmp_path):
    texts, labels = topical(1500)
    texts[:4], labels[:4] = [f"quince jam {n}" for n in range(4)], ["rare"] * 4
    settings = {"auto.sample_rows": 300, "training.class_weight_power": 0.8}
    metrics = run_auto(texts, labels, 300, **settings)
    assert metrics["findings"]["auto"]["sampled_rows"]["train"] == pytest.approx(300, abs=50)
    assert metrics["recipe"]["training"]["class_weight_power"] == 0.8
    described = pq.read_table(tmp_path / "out" / "feature_names.parquet").to_pylist()
    assert [row["documents"] for row in described if row["name"] == "quince"] == [4]


@pytest.mark.parametrize(
    ("texts", "labels"),
    [(["red", "blue"], ["a", "b"]), (["same words"] * 6, ["a", "b", None, None, None, None])],
)
def test_the_smallest_corpora_give_a_model(run_auto, tmp_path, texts, labels):
    run_auto(texts, labels)
    assert featboost_spark.load(tmp_path / "out").predict(texts[:1]) in (["a"], ["b"])
