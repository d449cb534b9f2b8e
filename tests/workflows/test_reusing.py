import pytest

import featboost_spark
from tests.helpers import ROOT, SAMPLE, command, metrics_of, run_on, sample_rows, save, table

pytestmark = pytest.mark.usefixtures("spark")

ROWS = [row for row in sample_rows() if row["label"]]
TEXTS = [row["text"] for row in ROWS]


def retrain(earlier, source, out, *options):
    return command("run", source, "--features-from", earlier, "--out", out, *options) or metrics_of(
        out
    )


def test_columns_keep_their_meaning_and_rows_that_chose_them_are_never_tested(tmp_path):
    first, second, third = (tmp_path / name for name in ("first", "second", "third"))
    run_on(save(ROWS[:150], tmp_path / "old"), first, "auto", {"test_share": 0})
    shouted = [row | {"text": f"RT @x: {row['text']}"} for row in ROWS[:150]]
    more = [row | {"label": "roads"} if row["label"] == "parks" else row for row in ROWS + shouted]
    options = ["--set", "test_share=0.3"]
    metrics = retrain(first, save(more, tmp_path / "new"), second, *options)
    before, after = featboost_spark.load(first), featboost_spark.load(second)
    assert after.feature_names == before.feature_names and "roads" in after.classes_
    assert (after.transform(TEXTS) != before.transform(TEXTS)).nnz == 0
    tested = table(second / "predictions").id
    assert len(tested) > 20 and not {*tested} & {row["id"] for row in ROWS[:150]}
    assert metrics["accuracy"] > 0.4

    # The rows of the first run still count, though the second run's folder is the one named.
    test = save(ROWS[100:200], tmp_path / "test")
    retrain(second, save(ROWS[200:], tmp_path / "newer"), third, "--test", test)
    splits = table(third / "predictions").set_index("id").split
    assert {*splits[[row["id"] for row in ROWS[100:150]]]} == {"unlabelled"}
    assert (splits == "test").sum() > 30


def test_kept_features_keep_their_candidates(tmp_path):
    run_on(save(ROWS[:150], tmp_path / "old"), tmp_path / "first", "entity-cf")
    metrics = retrain(tmp_path / "first", save(ROWS[150:], tmp_path / "new"), tmp_path / "second")
    before, after = (featboost_spark.load(tmp_path / name) for name in ("first", "second"))
    assert (after.transform(TEXTS) != before.transform(TEXTS)).nnz == 0
    assert metrics["documents"]["test"] > 20


def test_a_run_of_format_1_gains_probabilities_and_its_features_cannot_change(tmp_path):
    earlier = ROOT / "tests/stored/format-1/run"
    assert "terms.min_df cannot change" in retrain(
        earlier, SAMPLE, tmp_path / "x", "--set", "terms.min_df=2"
    )
    assert (
        retrain(earlier, SAMPLE, tmp_path / "run")["findings"]["features_from"][
            "rows_that_chose_them"
        ]
        >= 88
    )
    before, after = featboost_spark.load(earlier), featboost_spark.load(tmp_path / "run")
    assert (
        after.transform(["Ｂｉｎｓ", *TEXTS]) != before.transform(["Ｂｉｎｓ", *TEXTS])
    ).nnz == 0
    assert after.predict_proba(TEXTS).sum(axis=1) == pytest.approx(1)
