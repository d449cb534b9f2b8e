"""`featboost explain`."""

from typing import Annotated

from typer import Argument, Option

from featboost_spark.cli.options import Run
from featboost_spark.cli.running import show


def explain(
    directory: Run,
    texts: Annotated[list[str], Argument(metavar="TEXT...")],
    most: Annotated[int, Option(min=1, metavar="N", help="Features to show.")] = 15,
) -> None:
    """Show the features and candidates behind a prediction. It needs no Spark.

    \b
    Example:
      featboost explain run "Nobody has emptied the bins"
    """
    from featboost_spark.predictor import load

    model = load(directory)
    show("\n\n".join(str(model.explain(text, most)) for text in texts))
