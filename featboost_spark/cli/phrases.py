"""`featboost phrases`."""

from featboost_spark.cli.options import (
    Conf,
    Encoding,
    Id,
    Input,
    Keep,
    Master,
    OutPath,
    Overwrite,
    Set,
    Text,
)
from featboost_spark.cli.running import perform, request_from


def phrases(
    source: Input, out: OutPath, text: Text = None, id: Id = None, assignments: Set = None,
    keep: Keep = None, encoding: Encoding = None, master: Master = None, conf: Conf = None,
    overwrite: Overwrite = False,
) -> None:  # fmt: skip
    """Write each document's noun phrases.

    \b
    Example:
      featboost phrases abstracts.jsonl --out phrases
    """
    perform(
        "new_documents", "phrases", request_from(locals() | {"recipe": "entity-cf"}), fits=False
    )
