"""The arguments and options that several commands share."""

from typing import Annotated, Any

from typer import Argument, Option


def option(flag: str, metavar: str, meaning: str) -> Any:
    """A Typer option whose default is not shown."""
    return Option(flag, metavar=metavar, help=meaning, show_default=False)


Input = Annotated[
    str,
    Argument(metavar="INPUT", help="A file, folder or glob that Spark can reach, or table:NAME."),
]
Run = Annotated[str, Argument(metavar="DIR", help="The output of a run.")]
Out = Annotated[str, option("--out", "DIR", "The folder to write.")]
OutPath = Annotated[
    str, option("--out", "PATH", "A Parquet folder to write, or a .csv, .jsonl or .xlsx file.")
]
Test = Annotated[str | None, option("--test", "INPUT", "Test rows, in place of a held-out fifth.")]
RecipeName = Annotated[
    str, option("--recipe", "NAME", "auto (the default), entity-cf, pca-ga, tf-idf or FILE.toml.")
]
Text = Annotated[
    list[str] | None, option("--text", "COLUMN", "A name, number or dotted path; repeat to join.")
]
Label = Annotated[str | None, option("--label", "COLUMN", "The class; empty means unlabelled.")]
Id = Annotated[str | None, option("--id", "COLUMN", "Names each row in the outputs.")]
Set = Annotated[list[str] | None, option("--set", "KEY=VALUE", "See `featboost settings`.")]
Conf = Annotated[list[str] | None, option("--conf", "KEY=VALUE", "A Spark setting; repeat it.")]
Keep = Annotated[list[str] | None, option("--keep", "COLUMN", "Pass a column to the outputs.")]
Split = Annotated[str | None, option("--split", "COLUMN", "Says train or test for each row.")]
Group = Annotated[str | None, option("--group", "COLUMN", "Keep each group on one side.")]
Encoding = Annotated[str | None, option("--encoding", "NAME", "The input's, such as cp1251.")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, metavar="N", help="Decides splits and ties.")]
Master = Annotated[str | None, option("--master", "URL", "Spark's master; by default local[*].")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result.")]
