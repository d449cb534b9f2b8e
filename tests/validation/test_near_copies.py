import itertools
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from featboost_spark.cli.terminal import summary
from featboost_spark.core.block import COPY, ID
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.reading.corpus import documents_from_frame
from featboost_spark.io.columns import Columns
from featboost_spark.validation import near_copies
from featboost_spark.validation.shingles import are_near_copies, sketch_texts
from featboost_spark.workflows.documents import load_documents
from tests.helpers import run_on, save, table

pytestmark = pytest.mark.usefixtures("spark")

RANDOM = np.random.default_rng(0)
NO_BOILERPLATE = np.zeros(0, np.uint64)


def words(count):
    return " ".join(f"w{number}" for number in RANDOM.integers(3000, size=count))


def sets_of(spark, texts, files=1):
    """Each text's COPY."""
    frame = spark.createDataFrame(list(enumerate(texts)), ["id", "text"]).repartition(files)
    with Cluster(spark.sparkContext) as cluster:
        rows = load_documents(documents_from_frame(cluster, frame, Columns())).blocks.collect(
            ID, COPY
        )
    return rows[COPY][np.argsort(rows[ID].cast(pa.int64()))]


def test_the_check_equals_the_rule_on_whole_shingle_sets():
    base = words(30).split()
    spans = [sorted(RANDOM.choice(31, 2, replace=False)) for _ in range(60)]
    texts = [" ".join(base[first:end]) for first, end in spans if end - first >= 3]
    _, sketches = sketch_texts(pa.array(texts), NO_BOILERPLATE)
    sets = [set(zip(w, w[1:], w[2:], strict=False)) for w in map(str.split, texts)]
    verdicts = []
    for a, b in itertools.combinations(range(len(texts)), 2):
        shared, (small, large) = len(sets[a] & sets[b]), sorted(map(len, (sets[a], sets[b])))
        verdicts.append(shared >= 0.6 * large or shared >= max(6, 0.6 * small, large / 4))
        assert are_near_copies(sketches[a], sketches[b]) == verdicts[-1]
    assert 0.1 < np.mean(verdicts) < 0.9


def test_each_kind_of_copy_joins_its_original_on_any_partitioning(spark, monkeypatch):
    originals, form = [words(RANDOM.integers(15, 200)) for _ in range(100)], words(25)
    kinds = [
        lambda text: f"RT @someone: {text}",
        lambda text: f"  {text.upper().replace(' ', '   ')} ",
        lambda text: f"{words(5)}\n\n> {text}",
    ]
    filled = [f"Order {n} for {words(1)}: {form}" for n in range(100)]
    texts = [*originals, *(kind(text) for kind in kinds for text in originals), *filled]
    sets = sets_of(spark, texts)
    assert (sets[:400].reshape(4, 100) == sets[:100]).all()
    assert (len(set(sets[:100])), len(set(sets[400:])), len(set(sets))) == (100, 1, 101)
    monkeypatch.setattr(near_copies, "_ROWS_A_TASK", 400)
    np.testing.assert_array_equal(sets_of(spark, texts[::-1], 3)[::-1], sets)


def test_neither_a_chain_nor_a_common_footer_swallows_a_corpus(spark):
    book, footer = words(3040).split(), words(150)
    windows = [" ".join(book[first : first + 40]) for first in range(0, 3000, 5)]
    sets = sets_of(spark, windows + [f"{words(15)} {footer}" for _ in range(200)])
    assert 10 < max(Counter(sets[:600]).values()) < 40
    assert len(set(sets[600:])) == 200


def with_random_labels(count):
    return [
        {"id": str(at), "text": words(12), "label": "ab"[RANDOM.integers(2)]} for at in range(count)
    ]


def test_copies_stay_on_one_side_so_that_random_labels_score_chance(tmp_path):
    rows = with_random_labels(600)
    copies = [row | {"text": f"Fwd: {row['text']} !"} for row in rows]
    disputed = [row | {"text": f"{row['text']} ", "label": "c"} for row in rows[:50]]
    metrics = run_on(save(rows + copies + disputed, tmp_path / "in"), tmp_path / "run")
    assert table(tmp_path / "run" / "features").groupby("id").split.nunique().max() == 1
    counts = metrics["documents"]
    assert (counts["near_copies"], counts["test_near_copies"]) == (650, 0)
    assert counts["test"] == pytest.approx(250, abs=10)
    assert metrics["accuracy"] < 0.62


def test_a_given_split_is_kept_and_also_scored_without_its_copies(tmp_path):
    train, fresh = with_random_labels(300), with_random_labels(100)
    test = save(
        fresh + [row | {"text": f"RT @x: {row['text']}"} for row in train], tmp_path / "test"
    )
    metrics = run_on(save(train, tmp_path / "train"), tmp_path / "run", test=test)
    assert (metrics["scored_rows"], metrics["documents"]["test_near_copies"]) == (400, 300)
    alone = run_on(tmp_path / "train", tmp_path / "alone", test=save(fresh, tmp_path / "fresh"))
    assert metrics["without_near_copies"]["accuracy"] == alone["accuracy"] < metrics["accuracy"]
    assert alone["without_near_copies"] is None
    assert "on the 100 test rows without a near copy" in summary(metrics, "out")


def test_a_corpus_of_one_form_is_still_split_and_says_so(tmp_path):
    form = words(40)
    rows = [
        {"text": f"{form} answer {a} ticket {n}", "label": a}
        for n in range(60)
        for a in ("yes", "no")
    ]
    metrics = run_on(save(rows, tmp_path / "in"), tmp_path / "run")
    assert (metrics["documents"]["test"], metrics["accuracy"]) == (24, 1)
    assert "a few templates" in summary(metrics, "out")
