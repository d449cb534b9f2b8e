"""The command line. Heavy imports wait until a command needs them."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer
from typer import Option

from featboost_spark.cli import (
    audit,
    evaluate,
    experiment,
    explain,
    jobs,
    phrases,
    predict,
    run,
    settings,
    suggest,
    train_chunker,
    train_vectors,
    transform,
)
from featboost_spark.engine.installation import use_site_pyspark
from featboost_spark.version import __version__

# Each module has a function of its own name.
_COMMANDS = (
    run,
    transform,
    predict,
    evaluate,
    audit,
    suggest,
    phrases,
    experiment,
    explain,
    train_chunker,
    train_vectors,
    settings,
    jobs,
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _module in _COMMANDS:
    app.command()(getattr(_module, _module.__name__.rpartition(".")[2]))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"featboost {__version__}")
        raise typer.Exit


@app.callback()
def featboost(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Small, readable feature sets for text classification, on Spark.

    \b
    Examples:
      featboost run messages.csv --out run
      featboost predict run new.csv --out predictions.csv
      featboost explain run "The bus was late again"
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, by default the process's own. An error is shown as one line."""
    use_site_pyspark()
    atexit.register(gc.freeze)  # Python would spend half a second on garbage as it ends.
    try:
        app(arguments, prog_name="featboost")
    except Exception as error:
        if "FEATBOOST_DEBUG" in os.environ:
            raise
        from featboost_spark.cli.terminal import one_line

        sys.exit(f"featboost: {one_line(error)}")
