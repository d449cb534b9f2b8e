"""`featboost predict`."""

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
)
from featboost_spark.cli.running import perform, request_from


def predict(
    directory: Run, source: Input, out: OutPath, text: Text = None, label: Label = None,
    id: Id = None, assignments: Set = None, keep: Keep = None, encoding: Encoding = None,
    master: Master = None, conf: Conf = None, overwrite: Overwrite = False,
) -> None:  # fmt: skip
    """Write id, prediction and score for new documents. Columns default to the run's.

    \b
    Example:
      featboost predict run new.csv --keep text --out predictions.csv
    """
    perform("new_documents", "predict", request_from(locals()), directory)
