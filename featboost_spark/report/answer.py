"""A page's opening in words: the score, and how it compares with another model's."""

from typing import Any, NamedTuple

from featboost_spark.report.wording import counted

SIGNIFICANT = 0.05  # A difference with a larger p-value is reported as noise.


class Answer(NamedTuple):
    """The page's title, and the sentences under it."""

    headline: str
    detail: str


def answer(metrics: dict[str, Any]) -> Answer:
    """The opening of a run's report, from the content of its metrics.json."""
    width, baseline = counted(metrics["features"], "feature"), metrics["baseline"]
    if metrics["accuracy"] is None:
        why = (
            "No test row has a label, so accuracy was not measured. Give labelled test rows with "
            "--test, or hold some out with --set test_share=0.2."
            if metrics["classes"]
            else "No training row has a label, so there is no classifier and no accuracy. "
            "To start labelling, featboost suggest picks the documents that teach most."
        )
        return Answer(f"{width} for {counted(metrics['documents']['read'], 'document')}", why)
    headline = f"{main_score(metrics)} with {width}"
    if not baseline:
        return Answer(headline, "The comparison with plain TF-IDF was switched off.")
    if "accuracy" not in baseline:
        return Answer(headline, f"Plain TF-IDF could not be scored. {baseline['unavailable']}")
    compared = verdict(
        baseline["paired"], "plain TF-IDF", counted(metrics["scored_rows"], "test document")
    )
    return Answer(headline, f"{compared} {_size(metrics['features'], baseline['features'])}")


def has_several_labels(metrics: dict[str, Any]) -> bool:
    """Whether these are the scores of several labels a document, which have no confusion matrix."""
    return metrics.get("confusion") == []


def main_score(metrics: dict[str, Any]) -> str:
    """Such as "91.2% accuracy". With several labels, whole sets are seldom right: micro-F1."""
    if has_several_labels(metrics):
        return f"{metrics['micro_f1']:.1%} micro-F1"
    return f"{metrics['accuracy']:.1%} accuracy"


def verdict(paired: dict[str, Any], other: str, rows: str) -> str:
    """Who wins a `paired_test` against the model called `other`. `rows` names what was scored."""
    main = paired.get("micro_f1", paired["accuracy"])
    gain = main["difference"]
    if main["p_value"] < SIGNIFICANT:
        said = f"That {'beats' if gain > 0 else 'loses to'} {other} by {_points(gain)}."
    elif gain:
        side = "above" if gain > 0 else "below"
        said = f"That is {_points(gain)} {side} {other}, which is within the noise of {rows}."
    else:
        said = f"That equals {other}."
    gain, is_clear = paired["macro_f1"]["difference"], paired["macro_f1"]["p_value"] < SIGNIFICANT
    if not is_clear and abs(gain) < 0.01:
        return said
    side = ("higher" if gain > 0 else "lower") + ("" if is_clear else ", which may be chance")
    return f"{said} Macro-F1, which counts all classes alike, is {_points(gain)} {side}."


def _points(gain: float) -> str:
    return f"{100 * abs(gain):.1f} points" if abs(gain) >= 0.0005 else "under 0.1 points"


def _size(ours: int, theirs: int) -> str:
    if ours == theirs:
        return "Both have the same number of features."
    if ours >= 1.1 * theirs:
        return f"This run has {ours / theirs:,.1f} times as many features."
    share = f"{ours / theirs:.0%}" if ours >= theirs / 100 else "under 1%"
    return f"This run has {share} as many features."
