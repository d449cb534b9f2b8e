import os
import subprocess
import sys

import pytest

from featboost_spark.cli import main
from featboost_spark.errors import FeatBoostError
from featboost_spark.recipes.loading import (
    RECIPES,
    describe_settings,
    load_recipe,
    parse_assignments,
)
from tests.helpers import SAMPLE


def featboost(*arguments, python=(), **environment):
    command = [sys.executable, *python, "-m", "featboost_spark", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["run", "--help"]])
def test_help_and_version_import_neither_spark_nor_numpy(arguments):
    done = featboost(*arguments, python=["-X", "importtime"])
    assert done.returncode == 0
    assert "featboost " in done.stdout
    assert "pyspark" not in done.stderr
    assert "numpy" not in done.stderr


def test_every_wrong_setting_is_named_at_once_before_spark_starts(tmp_path):
    wrong = ["max_feature=10", "min_dff=2", "training.rounds=0", "classifier=svn"]
    options = [part for assignment in wrong for part in ("--set", assignment)]
    done = featboost("run", SAMPLE, "--out", tmp_path / "run", *options, JAVA_HOME="/nowhere")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    for expected in ("nearest is max_features", "min_df)", "training.rounds=0", "'svm'"):
        assert expected in done.stderr


@pytest.mark.parametrize("version", [None, "1.8.0_392", "11.0.21"])
def test_a_missing_or_old_java_gets_one_line(tmp_path, version):
    if version:
        java = tmp_path / "bin" / "java"
        java.parent.mkdir()
        java.write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\nexit 1\n")
        java.chmod(0o755)
    done = featboost("run", SAMPLE, "--out", tmp_path / "run", JAVA_HOME=str(tmp_path))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "Install Java 17" in done.stderr


@pytest.mark.usefixtures("spark")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.csv"], "nowhere.csv does not exist"),
        ([SAMPLE, "--label", "topic"], "no column 'topic'; its columns are 'id', 'text', 'label'"),
        ([SAMPLE, "--keep", "label"], "collides"),
        ([SAMPLE, "--master", "sc://localhost"], "Spark Connect"),
        ([SAMPLE, "--recipe", "entity_cf"], "Did you mean entity-cf?"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_folder(tmp_path, arguments, message):
    with pytest.raises(SystemExit) as stopped:
        main(["run", *map(str, arguments), "--out", str(tmp_path / "run")])
    assert message in stopped.value.code
    assert "\n" not in stopped.value.code
    assert not (tmp_path / "run").exists()


def test_a_recipe_file_lies_over_its_base_and_under_assignments(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text('recipe = "entity-cf"\n[candidates]\nweight = "cosine"\ncount = 3\n')
    recipe = load_recipe(
        str(file), parse_assignments(["candidates.count=5", "candidates.postings=none"])
    )
    assert (recipe.recipe, recipe.candidates.weight) == ("entity-cf", "cosine")
    assert (recipe.candidates.count, recipe.candidates.postings) == (5, None)
    file.write_text("recipe = ")
    with pytest.raises(FeatBoostError, match="not valid TOML"):
        load_recipe(str(file))


@pytest.mark.parametrize("name", RECIPES)
def test_every_setting_says_what_it_means(name):
    assert [key for key, _, meaning in describe_settings(load_recipe(name)) if not meaning] == []


def test_a_setting_of_another_recipe_is_refused_with_that_recipes_name():
    with pytest.raises(FeatBoostError, match=r"no effect in auto \(it belongs to --recipe pca-ga"):
        load_recipe("auto", {"pca.components": 5})
