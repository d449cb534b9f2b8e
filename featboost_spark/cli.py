"""The command line. Heavy imports wait until a command needs them."""

import importlib
import json
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from featboost_spark.version import __version__

if TYPE_CHECKING:
    from featboost_spark.workflows.request import Request

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _option(flag: str, metavar: str, meaning: str) -> Any:
    return Option(flag, metavar=metavar, help=meaning, show_default=False)


Input = Annotated[
    str,
    Argument(metavar="INPUT", help="A file, folder or glob that Spark can reach, or table:NAME."),
]
Run = Annotated[str, Argument(metavar="DIR", help="The output of a run.")]
Out = Annotated[str, _option("--out", "DIR", "The folder to write.")]
OutPath = Annotated[str, _option("--out", "PATH", "A Parquet folder to write, or a .csv file.")]
Test = Annotated[str | None, _option("--test", "INPUT", "Test rows, in place of a held-out fifth.")]
RecipeName = Annotated[
    str, _option("--recipe", "NAME", "auto (the default), entity-cf, pca-ga, tf-idf or FILE.toml.")
]
Text = Annotated[list[str] | None, _option("--text", "COLUMN", "A text column; repeat to join.")]
Label = Annotated[str | None, _option("--label", "COLUMN", "The class; empty means unlabelled.")]
Id = Annotated[str | None, _option("--id", "COLUMN", "Names each row in the outputs.")]
Set = Annotated[list[str] | None, _option("--set", "KEY=VALUE", "See `featboost settings`.")]
Keep = Annotated[list[str] | None, _option("--keep", "COLUMN", "Pass a column to the outputs.")]
Split = Annotated[str | None, _option("--split", "COLUMN", "Says train or test for each row.")]
Group = Annotated[str | None, _option("--group", "COLUMN", "Keep each group on one side.")]
Encoding = Annotated[str | None, _option("--encoding", "NAME", "The input's, such as cp1251.")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, metavar="N", help="Decides splits and ties.")]
Master = Annotated[str | None, _option("--master", "URL", "Spark's master; by default local[*].")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result.")]


class Experiment(StrEnum):
    COMPARE = "compare"
    SPACES = "spaces"
    SELECTION = "selection"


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


@app.command()
def run(
    source: Input, out: Out, test: Test = None, recipe: RecipeName = "auto", text: Text = None,
    label: Label = None, id: Id = None, assignments: Set = None, keep: Keep = None,
    split: Split = None, group: Group = None, encoding: Encoding = None, seed: Seed = 0,
    master: Master = None, overwrite: Overwrite = False,
) -> None:  # fmt: skip
    """Build features, train a classifier on them, and write a report.

    \b
    Examples:
      featboost run tweets.csv --label sentiment --out run
      featboost run pages/ --recipe entity-cf --out run
      featboost run train.parquet --test test.parquet --set max_features=2000 --out run
    """
    _perform("run", "run", _request(locals()))


@app.command()
def transform(
    directory: Run, source: Input, out: Out, text: Text = None, label: Label = None, id: Id = None,
    assignments: Set = None, keep: Keep = None, encoding: Encoding = None, master: Master = None,
    overwrite: Overwrite = False,
) -> None:  # fmt: skip
    """Write a run's features for new documents. Columns default to the run's.

    \b
    Example:
      featboost transform run new.parquet --out new-features
    """
    _perform("new_documents", "transform", _request(locals()), directory)


@app.command()
def predict(
    directory: Run, source: Input, out: OutPath, text: Text = None, label: Label = None,
    id: Id = None, assignments: Set = None, keep: Keep = None, encoding: Encoding = None,
    master: Master = None, overwrite: Overwrite = False,
) -> None:  # fmt: skip
    """Write id, prediction and score for new documents. Columns default to the run's.

    \b
    Example:
      featboost predict run new.csv --keep text --out predictions.csv
    """
    _perform("new_documents", "predict", _request(locals()), directory)


@app.command()
def phrases(
    source: Input, out: OutPath, text: Text = None, id: Id = None, assignments: Set = None,
    keep: Keep = None, encoding: Encoding = None, master: Master = None,
    overwrite: Overwrite = False,
) -> None:  # fmt: skip
    """Write each document's noun phrases.

    \b
    Example:
      featboost phrases abstracts.jsonl --out phrases
    """
    _perform("new_documents", "phrases", _request(locals()))


@app.command()
def experiment(
    name: Experiment, source: Input, out: Out, test: Test = None, text: Text = None,
    label: Label = None, id: Id = None, assignments: Set = None, split: Split = None,
    group: Group = None, encoding: Encoding = None, seed: Seed = 0, master: Master = None,
    overwrite: Overwrite = False,
    sizes: Annotated[list[int] | None, _option("--size", "N", "A corpus size; repeat it.")] = None,
    folds: Annotated[int, _option("--folds", "K", "K-fold validation, not a hold-out.")] = 0,
    recipes: Annotated[
        list[str] | None, _option("--recipe", "NAME", "A recipe to add; repeat it.")
    ] = None,
) -> None:  # fmt: skip
    """Repeat the papers' comparisons on your documents.

    \b
    Example:
      featboost experiment compare pages/ --size 1000 --size 4000 --recipe auto --out compare
    """
    from featboost_spark.recipe import load_recipe

    # That recipe sets nothing, so each --set reaches every recipe that is compared.
    request = _request(locals() | {"recipe": "tf-idf"})
    for recipe in recipes or ():
        load_recipe(recipe)
    with _started("experiments", request) as (workflow, progress):
        options = {"sizes": sizes or (), "folds": folds, "recipes": recipes or ()}
        table = workflow.run_experiment(name.value, request, progress, **options)
    _show(f"{table}\nWrote {out}")


@app.command()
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
    _show("\n\n".join(str(model.explain(text, most)) for text in texts))


@app.command("train-chunker")
def train_chunker(
    files: Annotated[list[Path], Argument(help="CoNLL-2000 and CoNLL-U files, plain or .gz.")],
    out: Annotated[Path, _option("--out", "PATH", "The weights file to write.")],
    tests: Annotated[list[Path] | None, _option("--test", "FILE", "A file to score.")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train the tagger and the chunker. Use them with --set phrases.weights=PATH.

    \b
    Example:
      featboost train-chunker train.txt train.conllu.gz --test test.txt --out weights.npz
    """
    from featboost_spark.output.single_file import require_replaceable, write_whole
    from featboost_spark.storage import Location
    from featboost_spark.terminal import TerminalProgress
    from featboost_spark.text.training import evaluate, train_phrase_model

    target = Location.of(out)
    require_replaceable(target, overwrite, [Location.of(path) for path in files + (tests or [])])
    with TerminalProgress().stage("training, which takes some minutes"):
        model = train_phrase_model(files, seed)
    write_whole(target, lambda unfinished: unfinished.write_bytes(model.to_bytes()))
    for path in tests or ():
        figures = evaluate(model, [path]).items()
        _show(f"{path}: " + ", ".join(f"{name} {value:.2%}" for name, value in figures))
    _show(f"Wrote {out}")


@app.command()
def settings(recipe: RecipeName = "auto", assignments: Set = None) -> None:
    """List every setting, with its value in a recipe and its meaning."""
    from featboost_spark.recipe import describe_settings, load_recipe, parse_assignments

    chosen = load_recipe(recipe, parse_assignments(assignments or ()))
    for key, value, meaning in describe_settings(chosen):
        print(f"{key} = {'none' if value is None else json.dumps(value)}\n    {meaning}")


@app.command()
def jobs() -> None:
    """Print the folder of the spark-submit entry points.

    \b
    Example:
      spark-submit "$(featboost jobs)/run.py" messages.csv --out run
    """
    from featboost_spark.recipe import shipped_folder

    print(shipped_folder("jobs"))


def _request(given: dict[str, Any]) -> "Request":
    """From a command's arguments. Settings are checked here, before Spark starts."""
    from featboost_spark.corpus.columns import Columns
    from featboost_spark.recipe import load_recipe, parse_assignments
    from featboost_spark.workflows.request import Request

    recipe = load_recipe(given.get("recipe", "auto"), parse_assignments(given["assignments"] or ()))
    columns = Columns(
        tuple(given["text"] or (() if "directory" in given else ("text",))),
        keep=tuple(dict.fromkeys(given.get("keep") or ())),
        **{part: given.get(part) for part in ("label", "id", "split", "group")},
    )
    plain = {key: given[key] for key in ("test", "encoding", "seed", "master") if key in given}
    return Request(
        given["source"],
        given["out"],
        recipe=recipe,
        columns=columns,
        overwrite=given["overwrite"],
        **plain,
    )


@contextmanager
def _started(module: str, request: "Request") -> Iterator[tuple[Any, Any]]:
    from featboost_spark.terminal import TerminalProgress
    from featboost_spark.workflows.session import spark_context

    name = f"featboost_spark.workflows.{module}"
    progress = TerminalProgress()
    with ExitStack() as stack:
        with progress.stage("start Spark"):
            # The libraries load while the JVM starts.
            loading = threading.Thread(target=importlib.import_module, args=[name])
            loading.start()
            stack.enter_context(spark_context(request.master))
            loading.join()
        yield importlib.import_module(name), progress
        progress.finish()


def _perform(module: str, function: str, request: "Request", *before: str) -> None:
    from featboost_spark.terminal import summary

    with _started(module, request) as (workflow, progress):
        metrics = getattr(workflow, function)(*before, request, progress)
    print(summary(metrics, request.out))


def _show(text: str) -> None:
    from featboost_spark.terminal import printable

    print(printable(text))


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        app(arguments, prog_name="featboost")
    except Exception as error:
        if "FEATBOOST_DEBUG" in os.environ:
            raise
        from featboost_spark.terminal import one_line

        sys.exit(f"featboost: {one_line(error)}")
