"""What becomes of each input row, and which inputs are refused."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from featboost_spark import FeatBoostError, FeatBoostModel, load
from featboost_spark.core.progress import Progress
from featboost_spark.stages.terms.estimator import TermVectorizer
from featboost_spark.workflows import new_documents, writing
from tests.helpers import SAMPLE, features_by_id, request_for, run_on, sample_rows, save, table

pytestmark = pytest.mark.usefixtures("spark")

ROWS = [row for row in sample_rows() if row["label"]]


def test_a_fifth_of_each_class_is_held_out_with_equal_texts_on_one_side(tmp_path):
    copies = [row | {"label": "parks"} for row in ROWS[:40]]
    rows = [*ROWS, *copies, {"id": "only", "text": "a class of one", "label": "rare"}]
    rows = [row | {"note": row["text"]} for row in rows]
    metrics = run_on(save(rows, tmp_path / "in"), tmp_path / "run", keep=("note",))
    written = table(tmp_path / "run" / "features")
    assert len(written) == len(rows)
    assert written.groupby("note").split.nunique().max() == 1
    shares = (written.split == "test").groupby(written.label).mean()
    assert shares.drop("rare").between(0.12, 0.22).all()
    assert shares["rare"] == 0
    assert metrics["documents"]["repeated_ids"] == 40
    assert metrics["documents"]["test_texts_in_train"] == 0


def test_a_group_stays_on_one_side(tmp_path):
    rows = [row | {"office": f"o{at % 9}"} for at, row in enumerate(ROWS)]
    run_on(save(rows, tmp_path / "in"), tmp_path / "run", group="office", keep=("office",))
    written = table(tmp_path / "run" / "features")
    assert written.groupby("office").split.nunique().max() == 1
    assert written[written.split == "test"].office.nunique() == 2


def test_a_split_column_decides_and_unseen_labels_are_errors(tmp_path):
    extra = [("zebra crossing", "roads"), (ROWS[0]["text"], ROWS[0]["label"]), ("", "parks")]
    rows = [row | {"side": "train"} for row in ROWS]
    rows += [{"id": "t", "text": text, "label": label, "side": "test"} for text, label in extra]
    metrics = run_on(save(rows, tmp_path / "in"), tmp_path / "run", split="side")
    assert metrics["unseen_test_labels"] == {"roads": 1}
    assert metrics["per_class"]["roads"]["recall"] == 0
    counts = metrics["documents"]
    assert (counts["test"], counts["empty"], counts["test_texts_in_train"]) == (3, 1, 1)
    assert "zebra" not in load(tmp_path / "run").feature_names


@pytest.mark.parametrize("recipe", ["auto", "entity-cf", "pca-ga"])
def test_without_labels_features_are_still_written(tmp_path, recipe):
    rows = [{"text": row["text"]} for row in ROWS]
    metrics = run_on(save(rows, tmp_path / "in"), tmp_path / "run", recipe)
    assert metrics["accuracy"] is None
    assert features_by_id(tmp_path / "run", "unlabelled")[1].shape == (320, metrics["features"])
    with pytest.raises(FeatBoostError, match="no classifier"):
        load(tmp_path / "run").predict(["bins"])


def test_unreadable_rows_are_listed_and_too_many_fail_the_run(tmp_path):
    lines = pd.DataFrame(ROWS).to_json(orient="records", lines=True).splitlines()
    source = tmp_path / "in.jsonl"
    source.write_text("\n".join([*lines, *["{broken"] * 9]))
    with pytest.raises(FeatBoostError, match="9 of 329 rows are unreadable"):
        run_on(source, tmp_path / "run")
    assert not (tmp_path / "run").exists()
    metrics = run_on(source, tmp_path / "run", settings={"max_unreadable": 0.05})
    assert (metrics["documents"]["read"], sum(metrics["documents"]["skipped"].values())) == (320, 9)
    assert table(tmp_path / "run" / "skipped").source.nunique() == 9


@pytest.mark.parametrize(
    ("label", "message"),
    [(lambda row: "same", "single class 'same'"), (lambda row: row["id"], "nearly all distinct")],
)
def test_labels_that_cannot_be_learned_are_refused(tmp_path, label, message):
    rows = [row | {"label": label(row)} for row in ROWS]
    with pytest.raises(FeatBoostError, match=message):
        run_on(save(rows, tmp_path / "in"), tmp_path / "run")


def test_thousands_of_copies_are_all_written_and_never_their_own_candidates(tmp_path):
    copies = [ROWS[0] | {"id": f"copy{at}"} for at in range(40_000)]
    run_on(save(ROWS + copies, tmp_path / "in"), tmp_path / "run", "entity-cf", {"test_share": 0})
    candidates = table(tmp_path / "run" / "candidates")
    assert not (candidates.id == candidates.candidate_id).any()
    per_copy = Counter(candidates[candidates.id.str.startswith("copy")].id)
    assert (len(per_copy), set(per_copy.values())) == (40_000, {16})


def test_an_interrupted_run_resumes_only_when_nothing_has_changed(tmp_path, monkeypatch):
    def interrupted(**options):
        with monkeypatch.context() as patch:
            patch.setattr(writing, "write_feature_tables", lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                run_on(SAMPLE, tmp_path / "run", **options)

    run_on(SAMPLE, tmp_path / "run")
    calm = features_by_id(tmp_path / "run")[1]
    interrupted(overwrite=True, settings={"terms.min_df": 2})
    np.testing.assert_array_equal(features_by_id(tmp_path / "run")[1], calm)
    assert run_on(SAMPLE, tmp_path / "run", overwrite=True)["resumed"] == []

    interrupted(overwrite=True)
    monkeypatch.delattr(TermVectorizer, "learn")
    assert run_on(SAMPLE, tmp_path / "run", overwrite=True)["resumed"] == [
        "vocabulary",
        "classifier",
        "calibration",
    ]
    np.testing.assert_array_equal(features_by_id(tmp_path / "run")[1], calm)


def test_a_csv_of_predictions_keeps_the_order_and_holds_no_formula(tmp_path):
    renamed = [{"Key": row["id"], "Body": row["text"], "Topic": row["label"]} for row in ROWS]
    columns = {"text": ("body",), "id": "key", "label": "topic"}
    run_on(save(renamed, tmp_path / "in"), tmp_path / "run", **columns)
    new = [{"Key": key, "Body": "=SUM(A1) the bins"} for key in ("z", "=cmd()", "a", "a")]
    request = request_for(
        save(new, tmp_path / "new"), tmp_path / "out.csv", text=(), keep=("Body",)
    )
    new_documents.predict(str(tmp_path / "run"), request, Progress())
    written = pd.read_csv(tmp_path / "out.csv")
    assert list(written.id) == ["z", "'=cmd()", "a", "a"]
    assert set(zip(written.prediction, written.Body, strict=True)) == {
        ("waste", "'=SUM(A1) the bins")
    }
    with pytest.raises(FeatBoostError, match="--overwrite"):
        new_documents.predict(str(tmp_path / "run"), request, Progress())


def test_phrases_are_written_for_each_document(tmp_path):
    rows = [{"id": "1", "text": "The red bus missed our stop."}, {"id": "2", "text": ""}]
    request = request_for(save(rows, tmp_path / "in"), tmp_path / "out", "entity-cf")
    new_documents.phrases(request, Progress())
    assert [list(found) for found in table(tmp_path / "out").phrases] == [["red bus", "stop"], []]


def test_the_threshold_that_validates_best_is_used(tmp_path):
    metrics = run_on(SAMPLE, tmp_path / "run", "entity-cf", {"choose_threshold": True})
    found = metrics["findings"]["threshold"]
    by_threshold = {trial["threshold"]: trial for trial in found["trials"]}
    assert by_threshold[found["chosen"]]["accuracy"] == max(t["accuracy"] for t in found["trials"])
    assert by_threshold[0.0]["candidates"] > by_threshold[0.7]["candidates"]
    assert table(tmp_path / "run" / "candidates").weight.min() > found["chosen"]


def test_predict_can_keep_the_label_and_the_estimator_opens_the_same_run(spark, tmp_path):
    run_on(SAMPLE, tmp_path / "run", "entity-cf")
    request = request_for(save(ROWS, tmp_path / "in"), tmp_path / "out", keep=("label",))
    new_documents.predict(str(tmp_path / "run"), request, Progress())
    written = table(tmp_path / "out")
    assert dict(zip(written.id, written.label, strict=True)) == {r["id"]: r["label"] for r in ROWS}
    model = FeatBoostModel.from_run(tmp_path / "run")
    explained = model.explain(ROWS[0]["text"])
    rows = model.transform(spark.createDataFrame(ROWS)).orderBy("id").collect()
    assert [row.prediction for row in rows] == list(written.prediction)
    assert explained.prediction == written.set_index("id").prediction[ROWS[0]["id"]]
