"""`featboost audit`."""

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
    OutPath,
    Overwrite,
    Seed,
    Set,
    Text,
)
from featboost_spark.cli.run import Encoder
from featboost_spark.cli.running import request_from, show, started
from featboost_spark.cli.summaries import summary_with


def audit(
    source: Input, out: OutPath, text: Text = None, label: Label = None, id: Id = None,
    assignments: Set = None, keep: Keep = None, group: Group = None, encoding: Encoding = None,
    seed: Seed = 0, master: Master = None, conf: Conf = None, overwrite: Overwrite = False,
    unlabelled: Unlabelled = None, relabel: Relabel = None, encoder: Encoder = None,
    separator: LabelSeparator = None,
) -> None:  # fmt: skip
    """List the labelled rows, with the likeliest wrong label first.

    Correct the sheet's label column, and give the sheet to any command as --relabel.

    \b
    Example:
      featboost audit messages.csv --out audit.csv
      featboost run messages.csv --relabel audit.csv --out run
    """
    request = with_labels(request_from(locals()), unlabelled, relabel, separator)
    with started("audit", request, *request.relabel) as (workflow, progress):
        found = workflow.audit(request, progress)
    lines = {
        "Ranked": f"{found['rows']:,} labels; the model prefers another for {found['disputed']:,}",
        "Next": f"Correct the first rows' labels, then give --relabel {out}",
    }
    show(summary_with(lines.items(), found["documents"], out))
