"""Imports point one way."""

import ast

from tests.helpers import ROOT

LAYERS = [
    {"errors", "version"},
    {"settings"},
    {"kernels"},
    {"text"},
    {"storage", "transport"},
    {"corpus"},
    {"output"},
    {"stages", "recipe", "predictor"},
    {"workflows"},
    {"terminal", "estimator"},
    {"cli"},
    {"__init__", "__main__"},
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names}


def imports():
    package = ROOT / "featboost_spark"
    for path in package.rglob("*.py"):
        part = path.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield from (
                    (part, f"{node.module}.{alias.name}".split(".")) for alias in node.names
                )
            elif isinstance(node, ast.Import):
                yield from ((part, alias.name.split(".")) for alias in node.names)


def test_no_part_imports_a_higher_one():
    own = {(part, name[1]) for part, name in imports() if name[0] == "featboost_spark"}
    assert [
        (part, used) for part, used in own if used != part and LEVELS[used] >= LEVELS[part]
    ] == []


def test_the_algorithms_never_import_spark():
    assert not {part for part, name in imports() if name[0] == "pyspark"} & {
        "kernels",
        "text",
        "settings",
    }
