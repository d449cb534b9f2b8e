"""`featboost transform`."""

from featboost_spark.cli.options import (
    Conf,
    Encoding,
    Id,
    Input,
    Keep,
    Label,
    Master,
    Out,
    Overwrite,
    Run,
    Set,
    Text,
)
from featboost_spark.cli.running import perform, request_from


def transform(
    directory: Run, source: Input, out: Out, text: Text = None, label: Label = None, id: Id = None,
    assignments: Set = None, keep: Keep = None, encoding: Encoding = None, master: Master = None,
    conf: Conf = None, overwrite: Overwrite = False,
) -> None:  # fmt: skip
    """Write a run's features for new documents. Columns default to the run's.

    \b
    Example:
      featboost transform run new.parquet --out new-features
    """
    perform("new_documents", "transform", request_from(locals()), directory, fits=False)
