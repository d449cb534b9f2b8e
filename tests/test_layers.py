"""Imports point one way, and Spark stays where it belongs."""

import ast
import re
import subprocess
import sys

from tests.helpers import ROOT

PACKAGE = ROOT / "featboost_spark"
LAYERS = [
    {"errors", "version"},
    {"core"},
    {"text"},
    {"io"},
    {"engine"},
    {"validation"},
    {"stages"},
    {"report"},
    {"recipes"},
    {"workflows"},
    {"predictor"},
    {"estimator"},
    {"cli"},
    {"__init__", "__main__"},
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names}
TREES = {
    path.relative_to(PACKAGE).with_suffix("").as_posix(): ast.parse(path.read_text("utf-8"))
    for path in PACKAGE.rglob("*.py")
}


def nodes(*kinds):
    return [
        (file, n) for file, tree in TREES.items() for n in ast.walk(tree) if isinstance(n, kinds)
    ]


def imports():
    for file, node in nodes(ast.Import, ast.ImportFrom):
        module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        yield from ((file, f"{module}{alias.name}".split(".")) for alias in node.names)


def test_no_layer_imports_a_higher_one():
    own = {(file, name[1]) for file, name in imports() if name[0] == "featboost_spark"}
    assert [(file, used) for file, used in own if LEVELS[used] > LEVELS[file.split("/")[0]]] == []


def test_only_the_engine_and_the_estimators_import_pyspark():
    files = {file for file, name in imports() if name[0] in ("pyspark", "py4j")}
    outside = {file for file in files if not file.startswith("engine/")}
    estimators = {"stages/classifiers/classifier_stage", "stages/classifiers/mllib"}
    assert {file for file in outside if not file.endswith("estimator")} == estimators


def test_rdds_and_broadcasts_appear_only_in_the_engine():
    words = {"rdd", "RDD", "broadcast", "Broadcast", "parallelize", "StorageLevel"}
    files = {file for file, node in nodes(ast.Attribute) if node.attr in words}
    files |= {file for file, node in nodes(ast.Name) if node.id in words}
    assert [file for file in files if not file.startswith("engine/")] == []


def test_private_names_of_spark_are_used_in_one_file():
    files = {
        file
        for file, node in nodes(ast.Attribute)
        if re.match("_j|_active_|_gate", node.attr) and node.attr != "_java"
    }
    assert files == {"engine/private"}


def test_a_model_loads_and_predicts_without_importing_spark():
    code = (
        "import sys, featboost_spark; featboost_spark.load(sys.argv[1]).predict(['bins']);"
        "assert 'pyspark' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, ROOT / "tests/stored/format-1/run"], check=True)
