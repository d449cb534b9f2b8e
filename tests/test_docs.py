"""The manual's examples run, and its links lead somewhere."""

import re
import shlex

import pytest
import typer

from featboost_spark.cli import app, main
from featboost_spark.recipes.loading import (
    RECIPES,
    load_recipe,
    load_with_shared,
    parse_assignments,
)
from tests.helpers import ROOT

each_page = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)


def try_command(words):
    """Commands on the sample run. Those on the reader's own files are only parsed."""
    if any(word.startswith("examples/") or word.startswith("out/") for word in words[:3]):
        with pytest.raises(SystemExit) as stopped:
            main(words)
        assert not stopped.value.code
    else:
        given = typer.main.get_command(app).commands[words[0]].make_context("", words[1:]).params
        load_with_shared(
            given.get("recipe") or "auto", parse_assignments(given.get("assignments") or ())
        )


@each_page
def test_examples_run(page, tmp_path, monkeypatch, spark):
    for name in ("examples", "conf"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    # The JVM keeps its own working directory, so it is given whole paths.
    text, names = page.read_text(encoding="utf-8"), {}
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", text, re.S | re.M):
        if language == "python":
            exec(re.sub(r'"(out|examples)/', rf'"{tmp_path}/\1/', code), names)
        elif language == "toml":
            (tmp_path / "recipe.toml").write_text(code)
            assert load_recipe("recipe.toml").recipe in RECIPES
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("featboost "):
                try_command(shlex.split(line, comments=True)[1:])


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
