"""One pass through every library that a run uses. `make test-lowest` repeats it on old versions."""

import json

import pandas as pd
import pytest
import typer

from featboost_spark import FeatBoostModel, load
from featboost_spark.cli import app, main
from tests.helpers import SAMPLE


def featboost(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, arguments)))
    assert not stopped.value.code


@pytest.mark.parametrize("command", typer.main.get_command(app).commands)
def test_every_command_has_help(command, capsys):
    featboost(command, "--help")
    assert f"featboost {command}" in capsys.readouterr().out


def test_the_command_spark_and_load_agree_on_a_run(spark, tmp_path):
    run, sheet, out = tmp_path / "run", tmp_path / "new.xlsx", tmp_path / "out.csv"
    featboost("run", SAMPLE, "--out", run)
    assert json.loads((run / "metrics.json").read_text())["accuracy"] > 0.8

    texts = ["<html><body><p>The bins were not emptied</p></body></html>", "My bus is always late"]
    pd.DataFrame({"text": texts}).to_excel(sheet, index=False)
    featboost("predict", run, sheet, "--out", out)
    FeatBoostModel.from_run(run).save(str(tmp_path / "model"))
    frame = spark.createDataFrame([(text,) for text in texts], "text string")
    rows = FeatBoostModel.load(str(tmp_path / "model")).transform(frame).collect()

    expected = ["waste", "transport"]
    assert list(pd.read_csv(out)["prediction"]) == expected
    assert [row.prediction for row in rows] == expected
    assert list(load(run).predict(texts)) == expected
