"""A folder for each subject: `settings.py`, `steps.py`, the algorithm, and `estimator.py`.

Only the estimators need Spark, so a folder imports them when one is first asked for.
"""

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from featboost_spark.core.migrations import MOVED_STAGE_MODULES


def estimators_of(package: str) -> Callable[[str], Any]:
    """A module `__getattr__` that finds the classes of `package.estimator`."""

    def find(name: str) -> Any:
        if not name[0].isupper():
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.estimator"), name)

    return find


def import_steps() -> None:
    """Import every class that a saved model can hold, so that its tags are known."""
    importlib.import_module("featboost_spark.validation.settings")
    for subject in pkgutil.iter_modules(__path__, f"{__name__}."):
        if importlib.util.find_spec(f"{subject.name}.steps"):
            importlib.import_module(f"{subject.name}.steps")


def _alias_moved_modules() -> None:
    """A saved pyspark.ml Pipeline names each stage's module, and Spark imports that name."""
    for old, new in MOVED_STAGE_MODULES.items():
        alias = sys.modules[old] = ModuleType(old)
        alias.__dict__.update(__getattr__=estimators_of(new), __path__=[])
        parent, _, name = old.rpartition(".")
        setattr(sys.modules[parent], name, alias)


_alias_moved_modules()
