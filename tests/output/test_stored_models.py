"""Models that a release wrote keep their results. Add a folder for each format; never redo one."""

import json
from pathlib import Path

import numpy as np
import pytest

import featboost_spark
from featboost_spark.output.steps import FORMAT_VERSION

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("folder", sorted(STORED.glob("format-*/models/*")), ids=lambda path: path.name)
def test_a_released_model_gives_the_features_and_scores_that_it_gave(folder):
    expected, model = (
        json.loads((folder / "expected.json").read_text()),
        featboost_spark.load(folder),
    )
    np.testing.assert_allclose(
        model.transform(expected["texts"]).toarray(), expected["features"], atol=1e-6
    )
    np.testing.assert_allclose(model.scores(expected["texts"]), expected["scores"], atol=1e-5)
    assert model.feature_names == expected["names"]


def test_the_present_format_has_stored_models():
    assert any((STORED / f"format-{FORMAT_VERSION}").iterdir())
