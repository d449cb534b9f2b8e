"""`featboost train-vectors`."""

from typing import Annotated

from typer import Option

from featboost_spark.cli.options import (
    Conf,
    Encoding,
    Input,
    Master,
    Overwrite,
    Seed,
    Set,
    Text,
    option,
)
from featboost_spark.cli.running import request_from, show, started


def train_vectors(
    source: Input,
    out: Annotated[str, option("--out", "PATH", "The table's file, to write.")],
    encoder: Annotated[str, option("--encoder", "NAME|FOLDER", "The model to imitate.")],
    text: Text = None,
    rows: Annotated[int, Option(min=10, metavar="N", help="The most words and pieces.")] = 37_000,
    texts: Annotated[int, Option(min=10, metavar="N", help="The most texts to encode.")] = 200_000,
    assignments: Set = None, encoding: Encoding = None, seed: Seed = 0, master: Master = None,
    conf: Conf = None, overwrite: Overwrite = False,
) -> None:  # fmt: skip
    """Distil word vectors from an encoder. Use them with --set meaning.vectors=PATH.

    \b
    Example:
      featboost train-vectors texts.csv --encoder Xenova/all-MiniLM-L6-v2 --out vectors.npz
    """
    request = request_from(locals())
    with started("train_vectors", request) as (workflow, progress):
        found = workflow.train_vectors(request, progress, rows, texts)
    show(
        f"Wrote {out}: {found['rows']:,} vectors of {found['dimensions']:,} values. On its "
        f"{found['texts']:,} texts, their sums have a cosine of {found['cosine']:.2f} with the "
        "encoder."
    )
