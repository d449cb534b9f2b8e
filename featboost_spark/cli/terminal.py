"""What the command line shows: progress by stage, then a short summary."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.text import Text

from featboost_spark.core.progress import Progress
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.columns import listed

_SHOWN = 5
_SHOWN_PRECISION = 0.95
_LISTED_CLASSES = 8
_FEW_TEST_ROWS = 1000
_CHECKING = ("start Spark", "load", "read")


def printable(text: str) -> str:
    """Users' text, without the characters that a terminal would act on."""
    return "".join(c if c.isprintable() or c == "\n" else "\N{REPLACEMENT CHARACTER}" for c in text)


class TerminalProgress(Progress):
    """Lines wait until the input has passed its checks, so that a refusal stands alone."""

    def __init__(self) -> None:
        super().__init__()
        self._console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
        self._waiting: list[str] = []
        self._last = ""

    @contextmanager
    def showing(self, name: str) -> Iterator[None]:
        if name != self._last:  # A stage that is entered twice in a row gets one line.
            self._end_stage()
        self._last = name
        self._flush()
        with self._console.status(Text(name)):
            yield

    def note(self, message: str) -> None:
        self._waiting.append(message)
        self._flush()

    def finish(self) -> None:
        """Print the last stage's line, and whatever still waits."""
        self._end_stage()
        self._flush()

    def _end_stage(self) -> None:
        if self._last:
            self._waiting.append(f"  {self._last:<22}{self.seconds[self._last]:7.1f} s")
        self._last = ""

    def _flush(self) -> None:
        while self._waiting and self._last not in _CHECKING:
            self._console.print(printable(self._waiting.pop(0)))


def summary(metrics: dict[str, Any], out: str) -> str:
    """A command's closing lines, from its metrics."""
    documents, several = metrics["documents"], metrics.get("several_labels", False)
    splits = [f"{documents[s]:,} {s}" for s in ("train", "test", "unlabelled") if documents.get(s)]
    lines = [f"Documents  {documents['read']:,}" + (f" ({', '.join(splits)})" if splits else "")]
    if classes := metrics.get("classes"):
        lines[0] += f" with {len(classes):,} labels" if several else f" in {len(classes):,} classes"
    if classes and "class_counts" in metrics:
        lines.append(f"Classes    {_class_list(classes, metrics['class_counts'])}")
    if "features" in metrics:
        lines.append(f"Result     {_figures(metrics, several)}")
    if fresh := metrics.get("without_near_copies"):
        rows = f"on the {fresh['scored_rows']:,} test rows without a near copy in training"
        lines.append(f"           {_scores(fresh, several)} {rows}")
    if "accuracy" in (metrics.get("baseline") or {}):
        lines.append(f"TF-IDF     {_figures(metrics['baseline'], several)}")
    for row in metrics.get("automation", ()):
        if row["min_precision"] == _SHOWN_PRECISION and row["precision"] is not None:
            lines.append(
                f"Automate   --min-precision {_SHOWN_PRECISION} accepts "
                f"{row['accepted_share']:.0%} of the test rows, {row['precision']:.1%} rightly"
            )
    return printable("\n".join([*lines, *_warnings(metrics), f"Wrote      {out}"]))


def _class_list(classes: list[str], counts: list[int]) -> str:
    """The largest classes with their training rows, and the smallest."""
    ranked = sorted(zip(classes, counts, strict=True), key=lambda pair: -pair[1])
    shown = [f"{' '.join(name.split())[:30]} {rows:,}" for name, rows in ranked]
    if len(shown) > _LISTED_CLASSES:
        shown[_LISTED_CLASSES - 2 : -1] = [f"... {len(shown) - _LISTED_CLASSES + 1:,} more ..."]
    return f"{', '.join(shown)} (training rows)"


def _figures(scores: dict[str, Any], several: bool) -> str:
    width = f"{scores['features']:,} features"
    return width if scores.get("accuracy") is None else f"{width}, {_scores(scores, several)}"


def _scores(scores: dict[str, Any], several: bool) -> str:
    if several:
        return f"micro-F1 {scores['micro_f1']:.1%}, macro-F1 {scores['macro_f1']:.1%}"
    accuracy = f"accuracy {scores['accuracy']:.1%}"
    if scores.get("scored_rows", _FEW_TEST_ROWS) < _FEW_TEST_ROWS:
        low, high = scores["accuracy_interval"]
        accuracy += f" (95% interval {low:.0%} to {high:.0%})"
    return f"{accuracy}, macro-F1 {scores['macro_f1']:.1%}"


def _warnings(metrics: dict[str, Any]) -> Iterator[str]:
    documents = metrics["documents"]
    for reason, rows in documents["skipped"].items():
        yield f"Skipped    {rows:,}: {reason}"
    for example in documents["skipped_examples"][:_SHOWN]:
        yield f"           {example['source']}"
    unseen = metrics.get("unseen_test_labels", {})
    missing, merged = documents.get("missing_labels", {}), documents.get("merged_labels", {})
    for label, others in list(merged.items())[:_SHOWN]:
        yield f"Merged     {listed(others, _SHOWN)} into {label!r}"
    if len(merged) > _SHOWN:
        yield f"           and the spellings of {len(merged) - _SHOWN:,} more classes"
    if documents.get("separates_copies"):
        yield (
            "Note       Nearly all rows follow a few templates, which had to be split. "
            "Scores hold only for texts of those templates"
        )
    for name, found in metrics.get("findings", {}).get("columns", {}).items():
        gain = found.get("macro_f1_gain")
        added = "" if gain is None else f", {100 * gain:+.1f} points of macro-F1 in validation"
        verdict = added if found["helps"] else ", no gain in validation"
        yield f"Column     {name}: {found['kind']}{verdict}"
        if found["tells"]:
            yield (
                f"Warning    {name} all but gives away the label {listed(found['tells'], 3)}. "
                "Use it only if new documents have it before they are labelled"
            )
    reused = metrics.get("findings", {}).get("features_from", {})
    counted = {
        "texts are empty": documents["empty"],
        "ids occur more than once": documents.get("repeated_ids"),
        "rows are copies or near copies of others": documents.get("near_copies"),
        "test rows have a copy or near copy in the training rows": documents.get(
            "test_near_copies"
        ),
        "rows chose the kept features, so they are not tested on": reused.get(
            "rows_that_chose_them"
        ),
        "rows were relabelled": documents.get("relabelled"),
        f"rows are unlabelled, since their label is {listed(list(missing), _SHOWN)}": sum(
            missing.values()
        ),
        f"test rows have labels unseen in training, and count as errors: "
        f"{', '.join(list(unseen)[:_SHOWN])}": sum(unseen.values()),
    }
    yield from (f"Note       {count:,} {what}" for what, count in counted.items() if count)
    if metrics.get("resumed"):
        yield f"Resumed    {', '.join(metrics['resumed'])}"


def one_line(error: Exception) -> str:
    """The cause of any error, as one printable line."""
    if isinstance(error, FeatBoostError | OSError):
        return printable(" ".join(str(error).splitlines()))
    # A task's failure arrives as pages of Java, in which the line that names an error says most.
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
    named = [line for line in lines if re.match(r"(Caused by: )?[\w.]+(Error|Exception): ", line)]
    cause = named[-1] if named else f"{type(error).__name__}: {lines[0]}"
    return printable(f"{cause[:500]} (set FEATBOOST_DEBUG=1 to see the trace and Spark's log)")
