"""`featboost run`."""

from dataclasses import replace
from typing import Annotated

from featboost_spark.cli.labels import LabelSeparator, Relabel, Unlabelled, with_labels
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
Side = Annotated[
    list[str] | None, option("--column", "COLUMN", "A number, category, date or vector; repeat it.")
]
Time = Annotated[str | None, option("--time", "COLUMN", "Test on the latest rows by this column.")]
FeaturesFrom = Annotated[
    str | None,
    option("--features-from", "DIR", "Keep that run's columns, and train only the classifier."),
]


def run(
    source: Input, out: Out, test: Test = None, recipe: RecipeName = "auto", text: Text = None,
    label: Label = None, separator: LabelSeparator = None, side: Side = None, id: Id = None,
    assignments: Set = None, keep: Keep = None, split: Split = None, group: Group = None,
    time: Time = None, unlabelled: Unlabelled = None, relabel: Relabel = None,
    encoder: Encoder = None, features_from: FeaturesFrom = None, encoding: Encoding = None,
    seed: Seed = 0, master: Master = None, conf: Conf = None, overwrite: Overwrite = False,
) -> None:  # fmt: skip
    """Build features, train a classifier on them, and write a report.

    \b
    Examples:
      featboost run tweets.csv --label sentiment --out run
      featboost run pages/ --recipe entity-cf --out run
      featboost run train.parquet --test test.parquet --set max_features=2000 --out run
    """
    request = with_labels(request_from(locals()), unlabelled, relabel, separator)
    request = request.with_side(side or (), time)
    if features_from:
        from featboost_spark.recipes.loading import parse_assignments

        # The earlier run's settings and columns stand, except for those that are given here.
        given = {
            "labels.unlabelled": unlabelled,
            "labels.separator": separator,
            "encoder": encoder,
            "recipe": recipe != "auto" and recipe,
        }
        settings = parse_assignments(assignments or ()) | {k: v for k, v in given.items() if v}
        columns = replace(request.columns, text=tuple(text or ()))
        request = replace(request, features_from=features_from, settings=settings, columns=columns)
    perform("run", "run", request)
