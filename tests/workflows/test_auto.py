import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import featboost_spark
from featboost_spark.cli import main
from featboost_spark.recipes.loading import load_recipe
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.run import run
from tests.encoders import LETTERS, TOPICS, save_encoder, topical_texts
from tests.helpers import run_on, save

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
    def run_with(texts, labels, tested=0, **settings):
        """The last `tested` rows are the test set."""
        table = pa.table({"text": texts, "label": pa.array(labels, pa.string())})
        train, test = tmp_path / "train.parquet", tmp_path / "test.parquet"
        pq.write_table(table[: len(table) - tested], train)
        pq.write_table(table[len(table) - tested :], test)
        recipe = load_recipe("auto", {"baseline": False, "test_share": 0} | settings)
        out = str(tmp_path / "out")
        return run(Request(str(train), out, str(test) if tested else None, recipe, overwrite=True))

    return run_with


def test_the_narrowest_width_within_noise_serves_an_ordinary_linear_model(run_auto, tmp_path):
    texts, labels = topical(1500, LATIN)
    metrics = run_auto(texts, labels, 300)
    found = metrics["findings"]["auto"]
    assert found["distinct_words"] == len(TfidfVectorizer().fit(texts[:-300]).vocabulary_)
    assert metrics["features"] < found["distinct_words"] / 5
    assert not metrics["findings"]["meaning"]["kept"]
    train, test = (featboost_spark.read_features(tmp_path / "out", s) for s in ("train", "test"))
    refitted = LinearSVC(C=0.5).fit(train.matrix, train.labels).score(test.matrix, test.labels)
    assert min(refitted, metrics["accuracy"], found["validation_accuracy"]) > 0.97
    scores = {point["features"]: point["macro_f1"] for point in found["curve"]}
    good = [width for width, score in scores.items() if score >= max(scores.values()) - 0.0025]
    assert metrics["features"] == min(good) < max(scores)
    for decision in found["decisions"]:
        assert decision["choice"] in [trial["option"] for trial in decision["tried"]]


def test_rare_words_are_kept_where_they_tell_the_classes_apart(run_auto):
    """Each of 100 classes has 24 words of its own, and a text holds only a few of them."""
    random, classes = np.random.default_rng(0), np.arange(1800) % 100
    rows = 24 * classes[:, None] + random.integers(24, size=(1800, 2))
    texts, labels = [" ".join(LATIN[at] for at in row) for row in rows], list(map(str, classes))
    plain = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(texts[:1500], labels[:1500])
    metrics = run_auto(texts, labels, 300)
    assert metrics["accuracy"] >= plain.score(texts[1500:], labels[1500:]) - 0.01 > 0.8
    assert run_auto(texts, labels, 300, max_features=1200)["features"] == 1200


FRUIT = [
    "apple",
    "pear",
    "plum",
    "cherry",
    "grape",
    "melon",
    "lemon",
    "peach",
    "banana",
    "mango",
    "strawberry",
    "berries",
]
SPORT = [
    "tennis",
    "soccer",
    "rugby",
    "hockey",
    "golf",
    "cricket",
    "boxing",
    "baseball",
    "volleyball",
    "football",
]


def fruit_and_sport():
    """The last four texts have words that no other has."""
    lists = {"fruit": FRUIT[:-2], "sport": SPORT[:-2]}
    rows = [(f"about {word}", label) for label, words in lists.items() for word in words]
    rows += zip(FRUIT[-2:] + SPORT[-2:], ["fruit", "fruit", "sport", "sport"], strict=True)
    return map(list, zip(*rows, strict=True))


def test_word_vectors_classify_words_that_training_never_showed(run_auto, tmp_path):
    assert run_auto(*fruit_and_sport(), 4)["accuracy"] == 1
    model = featboost_spark.load(tmp_path / "out")
    assert model.predict(["pineapple", "basketball"]) == ["fruit", "sport"]
    assert model.explain("about pineapple").words[0][0] == "pineapple"


@pytest.mark.parametrize("settings", [{"meaning.dimensions": 0}, {"classifier": "naive-bayes"}])
def test_features_can_stay_sparse_and_never_negative(run_auto, tmp_path, settings):
    run_auto(*fruit_and_sport(), 4, **settings)
    matrix = featboost_spark.read_features(tmp_path / "out", "train").matrix
    assert matrix.min() == 0
    assert matrix.getnnz(axis=1).max() < 10


def seen_and_unseen_words():
    (seen, labels), (unseen, more) = topical_texts(90, slice(20)), topical_texts(30, slice(20, 40))
    return seen + unseen, labels + more


def test_an_encoders_model_works_after_its_files_are_gone(run_auto, tmp_path):
    texts, labels = seen_and_unseen_words()
    folder = save_encoder(tmp_path / "encoder")
    metrics = run_auto(texts, labels, 30, **{"encoder.model": str(folder), "auto.sample_rows": 60})
    assert metrics["accuracy"] > 0.95
    assert metrics["findings"]["encoder"]["kept"]
    shutil.rmtree(folder)
    model = featboost_spark.load(tmp_path / "out")
    assert np.mean(np.array(model.predict(texts[90:])) == labels[90:]) == metrics["accuracy"]
    assert model.feature_names[-1].startswith("encoder")


def test_an_encoder_that_only_guesses_labels_stays_out_of_the_model(run_auto, tmp_path):
    """Each text has one word of its topic, so only the encoder links a topic's texts."""
    texts = [word for words in zip(*TOPICS, strict=True) for word in words]
    labels = ["c0", "c1", "c2"] * 40
    folder = save_encoder(tmp_path / "encoder")
    settings = {"encoder.model": str(folder), "encoder.guess_only": True, "auto.components": 2}
    settings["meaning.dimensions"] = 0
    letters = iter(np.random.default_rng(0).choice([*LETTERS], 480))
    padded = [f"{word} {next(letters)}" for word in texts * 4]
    metrics = run_auto(padded, labels[:30] + [None] * 450, **settings)
    assert metrics["findings"]["auto"]["guessed_labels"] > 50
    assert np.mean(featboost_spark.load(tmp_path / "out").predict(texts) == np.array(labels)) > 0.75
    assert "sentence-encoder" not in (tmp_path / "out" / "model" / "model.json").read_text()


def test_a_distilled_table_knows_what_its_encoder_knows(run_auto, tmp_path):
    source, table = tmp_path / "texts.parquet", tmp_path / "vectors.npz"
    pq.write_table(pa.table({"text": topical_texts(300, slice(None), seed=1)[0]}), source)
    encoder = save_encoder(tmp_path / "encoder")
    with pytest.raises(SystemExit) as stopped:
        main(["train-vectors", str(source), "--encoder", str(encoder), "--out", str(table)])
    assert not stopped.value.code
    texts, labels = seen_and_unseen_words()
    assert run_auto(texts, labels, 30, **{"meaning.vectors": str(table)})["accuracy"] > 0.95
    table.unlink()
    assert featboost_spark.load(tmp_path / "out").predict(texts[-1:]) == labels[-1:]


def test_a_rare_one_of_several_labels_keeps_its_words(spark, tmp_path):
    texts, labels = topical(900)
    rare = [at % 60 == 0 for at in range(900)]
    rows = [
        {"text": text + " quince" * has, "label": [label] + ["jam"] * has}
        for text, label, has in zip(texts, labels, rare, strict=True)
    ]
    metrics = run_on(save(rows, tmp_path / "in"), tmp_path / "out", "auto", {"max_features": 400})
    assert metrics["macro_f1"] > 0.9
    [found] = featboost_spark.load(tmp_path / "out").predict([texts[1] + " quince"])
    assert found == ["c1", "jam"]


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
    assert helped["findings"]["auto"]["guessed_labels"] > 450
    written = featboost_spark.read_features(tmp_path / "out", "unlabelled")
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
