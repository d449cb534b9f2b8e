"""`featboost train-chunker`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from featboost_spark.cli.options import Overwrite, Seed, option
from featboost_spark.cli.running import show
from featboost_spark.io.local_disk import local_location


def train_chunker(
    files: Annotated[list[Path], Argument(help="CoNLL-2000 and CoNLL-U files, plain or .gz.")],
    out: Annotated[Path, option("--out", "PATH", "The weights file to write.")],
    tests: Annotated[list[Path] | None, option("--test", "FILE", "A file to score.")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train the tagger and the chunker. Use them with --set phrases.weights=PATH.

    \b
    Example:
      featboost train-chunker train.txt train.conllu.gz --test test.txt --out weights.npz
    """
    from featboost_spark.cli.terminal import TerminalProgress
    from featboost_spark.io.results.single_file import require_replaceable, write_whole
    from featboost_spark.text.phrase_training import evaluate, train_phrase_model

    target = local_location(out)
    require_replaceable(target, overwrite, [local_location(path) for path in files + (tests or [])])
    with TerminalProgress().stage("training, which takes some minutes"):
        model = train_phrase_model(files, seed)
    write_whole(target, lambda unfinished: unfinished.write_bytes(model.to_bytes()))
    for path in tests or ():
        figures = evaluate(model, [path]).items()
        show(f"{path}: " + ", ".join(f"{name} {value:.2%}" for name, value in figures))
    show(f"Wrote {out}")
