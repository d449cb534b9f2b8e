"""What fits and transforms leave behind in a long session."""

import gc
import json
import time
from pathlib import Path

import pytest

from featboost_spark import FeatBoost
from tests.helpers import sample_rows


@pytest.fixture(scope="module")
def messages(spark):
    rows = [(row["text"], row["label"]) for row in sample_rows()]
    return spark.createDataFrame(rows, "text string, label string")


def leftovers(spark):
    gc.collect()
    context = spark.sparkContext
    cached = json.loads(context._jsc.getPersistentRDDs().keySet().toString())
    return {*cached, *Path(context._temp_dir).iterdir()}


TWENTY = (["entity-cf", "auto", "pca-ga"] + ["tf-idf"] * 7) * 2


@pytest.mark.parametrize(
    "recipes", [["entity-cf", "auto"], pytest.param(TWENTY, marks=pytest.mark.cluster)], ids=len
)
def test_fits_leave_no_cached_rdd_or_broadcast_file(spark, messages, recipes):
    before = leftovers(spark)
    for recipe in recipes:
        model = FeatBoost(recipe=recipe).fit(messages)
        assert bool(leftovers(spark) - before) == (recipe == "entity-cf")
        del model
        assert leftovers(spark) <= before


def test_a_dataframe_outlives_its_model_and_then_leaves_nothing(spark, messages):
    before = leftovers(spark)
    model = FeatBoost(recipe="entity-cf").fit(messages).copy()
    scored = model.transform(messages).where("label = prediction")
    del model
    assert leftovers(spark) - before
    spark._jvm.System.gc()
    assert scored.count() > 200

    del scored
    deadline = time.monotonic() + 60
    while leftovers(spark) - before and time.monotonic() < deadline:
        gc.collect()
        time.sleep(1.5)  # Looking at the RDDs refers to them, until py4j lets go.
        spark._jvm.System.gc()
        time.sleep(0.2)
    assert leftovers(spark) <= before
