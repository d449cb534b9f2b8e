from collections import Counter
from dataclasses import replace

import pytest

from featboost_spark.cli.terminal import summary
from featboost_spark.errors import FeatBoostError
from featboost_spark.validation.labels import find_classes, is_missing, require_unambiguous
from featboost_spark.validation.settings import LabelSettings
from featboost_spark.workflows.run import run
from tests.helpers import request_for, run_on, sample_rows, save, table

ROWS = [row for row in sample_rows() if row["label"]][:120]
DEFAULTS = LabelSettings()


def test_spellings_merge_under_the_commonest_also_in_the_test_rows(spark, tmp_path):
    ways = [str.lower, str.lower, str.upper, " {} ".format, str.title]
    typed = [row | {"label": ways[at % 5](row["label"])} for at, row in enumerate(ROWS)]
    shouted = save([row | {"label": row["label"].swapcase()} for row in ROWS], tmp_path / "test")
    metrics = run_on(save(typed, tmp_path / "in"), tmp_path / "run", test=shouted)
    assert metrics["classes"] == ["housing", "parks", "transport", "waste"]
    assert sorted(metrics["documents"]["merged_labels"]["parks"]) == ["PARKS", "Parks"]
    assert (metrics["unseen_test_labels"], metrics["accuracy"]) == ({}, 1)
    shown = summary(metrics, "out")
    assert "into 'parks'" in shown and "95% interval" in shown
    assert f"waste {sum(row['label'] == 'waste' for row in ROWS)}" in shown


def test_what_can_only_mean_missing_is_unlabelled(spark, tmp_path):
    markers = ["nan", "NaN", "NULL", "\\N", "#N/A", "<NA>", "todo"]
    marked = [{"id": marker, "text": f"about {marker}", "label": marker} for marker in markers]
    settings = {"labels.unlabelled": ["TODO"]}
    metrics = run_on(save(ROWS + marked, tmp_path / "in"), tmp_path / "run", settings=settings)
    assert len(metrics["classes"]) == 4
    assert metrics["documents"]["missing_labels"] == dict.fromkeys(markers, 1)
    assert set(table(tmp_path / "run" / "features").query("split == 'unlabelled'").id) == {*markers}


@pytest.mark.parametrize("label", ["NA", "N/A", "n/a", "None"])
def test_a_label_that_may_be_missing_names_the_option_for_each_reading(label):
    counts = Counter({"EU": 5, "none": 2, label: 3} if label != "None" else {"EU": 5, label: 3})
    with pytest.raises(FeatBoostError, match=f"--unlabelled {label}.*labels.classes"):
        require_unambiguous(counts, DEFAULTS)
    require_unambiguous(counts, LabelSettings(classes=[label]))
    assert is_missing(label, LabelSettings(unlabelled=[label])) and not is_missing(label, DEFAULTS)


@pytest.mark.parametrize("form", ["0.{:03}", "{},5", "${}.99", "2024-03-{:02}"])
def test_a_measurement_is_refused(form):
    counts = Counter({"1": 900} | {form.format(value): 9 for value in range(1, 30)})
    with pytest.raises(FeatBoostError, match="measurement"):
        find_classes(counts, DEFAULTS, 1000)
    assert len(find_classes(counts, LabelSettings(allow_measurements=True), 1000).target) == 30


@pytest.mark.parametrize("values", [range(150), [half / 2 for half in range(11)]])
def test_class_numbers_and_ratings_are_classes(values):
    assert len(find_classes(Counter({str(v): 5 for v in values}), DEFAULTS, 1000).target) == len(
        values
    )


def relabelled(tmp_path, rows, *sheets):
    paths = [tmp_path / f"sheet{at}.csv" for at in range(len(sheets))]
    for path, lines in zip(paths, sheets, strict=True):
        path.write_text("\n".join(["ID;Label;note", *(f"{line};x" for line in lines)]))
    request = request_for(save(rows, tmp_path / "in"), tmp_path / "run")
    run(replace(request, relabel=tuple(map(str, paths))))
    return table(tmp_path / "run" / "features").set_index("id").label


def test_sheets_replace_labels_and_the_last_decides(spark, tmp_path):
    a, b, c = (row["id"] for row in ROWS[:3])
    rows = [*ROWS, {"id": "new", "text": "a swing is broken", "label": None}]
    labels = relabelled(
        tmp_path, rows, [f"{a};roads", f"{b};roads", "new;parks"], [f"{b};Waste", f"{c};"]
    )
    assert list(labels[[a, b, c, "new"]]) == ["roads", "waste", ROWS[2]["label"], "parks"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["nobody;parks"], "does not have: 'nobody'"),
        (["x;parks", "x;waste"], "repeats the id 'x'"),
        (["x;parks"], "repeated in the input"),
    ],
)
def test_an_unknown_or_repeated_id_is_an_error(spark, tmp_path, lines, message):
    with pytest.raises(FeatBoostError, match=message):
        relabelled(tmp_path, [row | {"id": "x"} for row in ROWS], lines)
