"""`featboost suggest`."""

from typing import Annotated

from typer import Option

from featboost_spark.cli.labels import LabelSeparator, Relabel, Unlabelled, with_labels
from featboost_spark.cli.options import (
    Conf,
    Encoding,
    Id,
    Input,
    Keep,
    Label,
    Master,
    OutPath,
    Overwrite,
    Seed,
    Set,
    Text,
)
from featboost_spark.cli.run import Encoder
from featboost_spark.cli.running import request_from, show, started
from featboost_spark.cli.summaries import summary_with

Count = Annotated[int, Option(min=1, max=10_000, metavar="N", help="How many rows to pick.")]


def suggest(
    source: Input, count: Count, out: OutPath, text: Text = None, label: Label = None,
    id: Id = None, assignments: Set = None, keep: Keep = None, encoding: Encoding = None,
    seed: Seed = 0, master: Master = None, conf: Conf = None, overwrite: Overwrite = False,
    unlabelled: Unlabelled = None, relabel: Relabel = None, encoder: Encoder = None,
    separator: LabelSeparator = None,
) -> None:  # fmt: skip
    """Pick the rows to label next. The input may have no labels at all.

    Fill in the sheet's label column, and give the sheet to any command as --relabel.

    \b
    Example:
      featboost suggest messages.csv --count 100 --out first.csv
      featboost suggest messages.csv --relabel first.csv --count 100 --out second.csv
      featboost run messages.csv --relabel first.csv --relabel second.csv --out run
    """
    request = with_labels(request_from(locals()), unlabelled, relabel, separator)
    with started("suggest", request, *request.relabel) as (workflow, progress):
        found = workflow.suggest(request, progress, count=count)
    why_fewer = ": the other unlabelled rows are empty or near copies" * (found["rows"] < count)
    lines = {
        "Picked": f"{found['rows']:,} of the {count:,} asked for{why_fewer}",
        "Next": f"Fill in the labels, then give --relabel {out}",
    }
    show(summary_with(lines.items(), found["documents"], out))
