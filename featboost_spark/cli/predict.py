"""`featboost predict`."""

from typing import Annotated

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
    Run,
    Set,
    Text,
    option,
)
from featboost_spark.cli.running import perform, request_from

Top = Annotated[int | None, option("--top", "K", "Also list the K likeliest classes.")]
MinPrecision = Annotated[
    float | None,
    option(
        "--min-precision", "P", "Mark as accepted the rows that are right this often, such as 0.95."
    ),
]


def predict(
    directory: Run, source: Input, out: OutPath, text: Text = None, label: Label = None,
    id: Id = None, assignments: Set = None, keep: Keep = None, encoding: Encoding = None,
    master: Master = None, conf: Conf = None, overwrite: Overwrite = False, top: Top = None,
    min_precision: MinPrecision = None,
) -> None:  # fmt: skip
    """Write each new document's prediction and its probability. Columns default to the run's.

    \b
    Examples:
      featboost predict run new.csv --keep text --out predictions.csv
      featboost predict run new.csv --top 3 --min-precision 0.95 --out routed.xlsx
    """
    perform(
        "new_documents",
        "predict",
        request_from(locals()),
        directory,
        fits=False,
        top=top,
        min_precision=min_precision,
    )
