"""`featboost run`."""

from typing import Annotated

from featboost_spark.cli.labels import Relabel, Unlabelled, with_labels
from featboost_spark.cli.options import (
    Conf,
    Encoding,
    Group,
    Id,
    Input,
    Keep,
    Label,
    Master,
    Out,
    Overwrite,
    RecipeName,
    Seed,
    Set,
    Split,
    Test,
    Text,
    option,
)
from featboost_spark.cli.running import perform, request_from

Encoder = Annotated[
    str | None, option("--encoder", "NAME|FOLDER", "Add a sentence encoder's columns.")
]


def run(
    source: Input, out: Out, test: Test = None, recipe: RecipeName = "auto", text: Text = None,
    label: Label = None, id: Id = None, assignments: Set = None, keep: Keep = None,
    split: Split = None, group: Group = None, encoding: Encoding = None, seed: Seed = 0,
    master: Master = None, conf: Conf = None, overwrite: Overwrite = False,
    encoder: Encoder = None, unlabelled: Unlabelled = None, relabel: Relabel = None,
) -> None:  # fmt: skip
    """Build features, train a classifier on them, and write a report.

    \b
    Examples:
      featboost run tweets.csv --label sentiment --out run
      featboost run pages/ --recipe entity-cf --out run
      featboost run train.parquet --test test.parquet --set max_features=2000 --out run
    """
    perform("run", "run", with_labels(request_from(locals()), unlabelled, relabel))
