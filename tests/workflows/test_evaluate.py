import json
import shutil

import numpy as np
import pytest
from selectolax.lexbor import LexborHTMLParser
from sklearn.metrics import accuracy_score, f1_score

import featboost_spark
from featboost_spark.cli import main
from featboost_spark.errors import FeatBoostError
from featboost_spark.workflows.evaluate import evaluate
from tests.helpers import ROOT, request_for, run_on, sample_rows, save
from tests.workflows.test_several_labels import tagged

ROWS = [row for row in sample_rows() if row["label"]]
TRAIN, TEST = ROWS[:220], ROWS[220:]
OLD_RUN = ROOT / "tests/stored/format-1/run"


@pytest.fixture(scope="module")
def saved(spark, tmp_path_factory):
    """A folder with a run and its test rows, and the run's metrics."""
    folder = tmp_path_factory.mktemp("evaluate")
    test = save(TEST, folder / "test", files=3)
    return folder, run_on(save(TRAIN, folder / "train"), folder / "run", test=test)


def evaluated(run, source, out, against=None):
    request = request_for(source, out, settings={"labels.unlabelled": ["todo"]})
    evaluate(str(run), request, against=against and str(against))
    page = LexborHTMLParser((out / "report.html").read_text(encoding="utf-8"))
    return json.loads((out / "metrics.json").read_text()), page


def test_the_runs_own_test_rows_give_its_scores_and_no_drift(saved, tmp_path):
    folder, expected = saved
    metrics, page = evaluated(folder / "run", folder / "test", tmp_path / "out")
    for key in ("accuracy", "macro_f1", "per_class", "confusion", "automation"):
        assert metrics[key] == expected[key]
    assert metrics["calibration_error"] == pytest.approx(expected["calibration_error"])
    assert page.css_first(".lede").text() == "No sign of drift."


def test_another_run_is_compared_row_by_row(saved, tmp_path, capsys):
    folder, out = saved[0], tmp_path / "out"
    with pytest.raises(SystemExit) as stopped:
        main(
            ["evaluate", f"{folder}/run", f"{folder}/test", f"--out={out}", f"--against={OLD_RUN}"]
        )
    assert not stopped.value.code
    texts, labels = ([row[key] for row in TEST] for key in ("text", "label"))
    ours, theirs = (
        np.array(featboost_spark.load(run).predict(texts)) for run in (folder / "run", OLD_RUN)
    )
    paired = json.loads((out / "metrics.json").read_text())["against"]["paired"]
    assert paired["wins"] == sum((ours == labels) & (theirs != labels))
    assert paired["losses"] == sum((ours != labels) & (theirs == labels)) > 0
    f1 = [f1_score(labels, found, average="macro") for found in (ours, theirs)]
    assert paired["macro_f1"]["difference"] == pytest.approx(f1[0] - f1[1])
    assert "the other run" in capsys.readouterr().out


def test_new_classes_foreign_texts_and_a_changed_mix_are_signs_of_drift(saved, tmp_path):
    rows = [row | {"text": f"{row['text']} Tram."} for row in TEST if row["label"] == "waste"]
    foreign = "<b>Biblioteket stänger tidigt &lt;img id=injected&gt;"
    rows += [{"id": str(at), "text": f"{foreign} {at}", "label": "<i>books"} for at in range(25)]
    rows += [{"id": "none", "text": "A bin.", "label": "todo"}]
    metrics, page = evaluated(saved[0] / "run", save(rows, tmp_path / "in"), tmp_path / "out")
    drift = metrics["drift"]
    assert (metrics["scored_rows"], metrics["documents"]["unlabelled"]) == (len(rows) - 1, 1)
    assert drift["accuracy"]["now"] < drift["accuracy"]["before"] == saved[1]["accuracy"]
    assert drift["unfamiliar"]["now"] >= 25 / len(rows)
    assert {"housing", "parks", "transport"} <= {shift["name"] for shift in drift["classes"]}
    assert "tram" in [shift["name"] for shift in drift["terms"]]
    assert "1 new class" in page.css_first("#drift").text()
    assert "Biblioteket" in page.css_first("#drift blockquote").text()
    assert not page.css("#injected")


def test_a_moved_model_of_format_1_is_scored_without_a_reference(saved, tmp_path):
    shutil.copytree(OLD_RUN / "model", tmp_path / "model")
    metrics, page = evaluated(tmp_path / "model", saved[0] / "test", tmp_path / "out")
    predictions = featboost_spark.load(OLD_RUN).predict([row["text"] for row in TEST])
    assert metrics["accuracy"] == accuracy_score([row["label"] for row in TEST], predictions)
    assert "without its run’s folder" in page.css_first("#drift").text()
    assert not page.css("#automation")


@pytest.mark.parametrize(
    ("label", "said"), [(None, "No row has a label"), ("7", "None of the labels")]
)
def test_rows_that_cannot_be_scored_are_refused(saved, label, said, tmp_path):
    source = save([row | {"label": label} for row in TEST], tmp_path / "in")
    with pytest.raises(FeatBoostError, match=said):
        evaluated(saved[0] / "run", source, tmp_path / "out")


def test_neither_run_can_be_overwritten(saved):
    folder = saved[0]
    for run, against in [(folder / "run", None), (OLD_RUN, str(folder / "run"))]:
        request = request_for(folder / "test", folder / "run", overwrite=True)
        with pytest.raises(FeatBoostError, match="input"):
            evaluate(str(run), request, against=against)
    assert (folder / "run" / "model").exists()


def test_runs_with_several_labels_are_compared_by_micro_f1(saved, tmp_path):
    train, test = save(tagged(300), tmp_path / "train"), save(tagged(100, 1), tmp_path / "test")
    ours = run_on(train, tmp_path / "ours", test=test)
    theirs = run_on(train, tmp_path / "theirs", "tf-idf", {"max_features": 6}, test)
    metrics, page = evaluated(tmp_path / "ours", test, tmp_path / "out", tmp_path / "theirs")
    gain = metrics["against"]["paired"]["micro_f1"]["difference"]
    assert gain == pytest.approx(ours["micro_f1"] - theirs["micro_f1"])
    assert page.css_first("h1").text().startswith(f"{ours['micro_f1']:.1%} micro-F1")
    assert page.css_first(".lede").text().startswith("That beats the other run")
    assert page.css_first(".lede").text().endswith("No sign of drift.")
    with pytest.raises(FeatBoostError, match="cannot be compared"):
        evaluated(tmp_path / "ours", test, tmp_path / "mixed", saved[0] / "run")
