from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as pv
import pyarrow.parquet as pq
import pytest

from featboost_spark.core.progress import Progress
from featboost_spark.errors import FeatBoostError
from featboost_spark.recipes.entity_cf import threshold
from featboost_spark.recipes.loading import load_recipe, load_with_shared
from featboost_spark.workflows.experiments import run_experiment
from featboost_spark.workflows.request import Request

MESSAGES = Path(__file__).parents[2] / "examples" / "messages.csv"
ODD_LABEL = "_a|b <img src=x> $\\frac$ [c](d)"


def run(name, folder, relabel=lambda labels: labels, settings=None, **options):
    table = pv.read_csv(MESSAGES, parse_options=pv.ParseOptions(newlines_in_values=True))
    table = table.filter(np.array(table["label"].to_pylist()) != "")
    labels = relabel(table["label"].to_pylist())
    pq.write_table(pa.table({"text": table["text"], "label": labels}), folder / "in.parquet")
    recipe = load_with_shared("tf-idf", settings or {})
    request = Request(str(folder / "in.parquet"), str(folder / "out"), recipe=recipe)
    page = run_experiment(name, request, Progress(), settings=settings, **options)
    assert (folder / "out" / "results.md").read_text(encoding="utf-8") == page
    return page, lambda table: pq.read_table(folder / "out" / f"{table}.parquet").to_pandas()


def test_folds_test_each_row_once_and_shuffled_labels_score_at_chance(spark, tmp_path):
    shuffle, settings = np.random.default_rng(0).permutation, {"training.rounds": 20}
    page, read = run("compare", tmp_path, shuffle, settings, folds=2, recipes=["tf-idf"])
    methods = read("scores").groupby("method")
    assert len(methods) == 9
    assert (methods["test_rows"].sum() == methods["size"].max()).all()
    assert methods["micro_f"].mean().between(0.15, 0.35).all()
    assert "±" in page.splitlines()[-3]
    assert (tmp_path / "out" / "scores.png").read_bytes().startswith(b"\x89PNG")


def test_spaces_grow_by_filling_and_labels_stay_text(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(threshold.try_thresholds, "__defaults__", ((0.0, 0.6),))
    page, read = run("spaces", tmp_path, lambda ls: [ODD_LABEL if x == ls[0] else x for x in ls])
    assert r"| \_a\|b \<img src=x\> \$\\frac\$ \[c\](d) |" in page
    features = read("features_by_class").pivot(index="label", columns="space", values="features")
    assert ODD_LABEL in features.index
    assert (features["B-CF"] < features["A-CF"]).all()
    assert (features["A-CF"] <= features["I-CF"]).all()
    assert read("two_classes").groupby("space")["label"].nunique().tolist() == [2, 2, 2]
    assert read("thresholds")["chosen"].sum() == 1


def test_selection_reports_the_reduction_that_the_search_reached(spark, tmp_path):
    _, read = run("selection", tmp_path, settings={"pca.components": 40})
    [found] = read("reduction").itertuples()
    assert found.components == 40
    assert found.reduction == pytest.approx(1 - read("convergence")["kept"].iloc[-1] / 40)
    assert found.accuracy_all > 0.5


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("compare", {"folds": 1}, "--folds must be"),
        ("compare", {"sizes": [1]}, "larger --size"),
        ("spaces", {"folds": 3}, "neither"),
        ("selection", {"recipes": ["tf-idf"]}, "pca-ga recipes"),
    ],
)
def test_a_plan_that_cannot_work_is_refused(spark, tmp_path, name, options, message):
    with pytest.raises(FeatBoostError, match=message):
        run(name, tmp_path, **options)
    assert not (tmp_path / "out").exists()


def test_a_setting_reaches_the_recipes_that_have_it():
    shared = {"training.cost": 3, "pca.components": 5}
    assert load_with_shared("tf-idf", shared) == load_recipe("tf-idf", {"training.cost": 3})
    assert load_with_shared("pca-ga", shared).pca.components == 5
    with pytest.raises(FeatBoostError, match="not a setting"):
        load_with_shared("tf-idf", {"pca.component": 5})
