"""The report's opening: how the run compares with plain TF-IDF, in words."""

import math
from typing import Any, NamedTuple

from featboost_spark.report.wording import counted


class Answer(NamedTuple):
    headline: str
    detail: str


def difference_interval(ours: dict[str, Any], theirs: dict[str, Any]) -> tuple[float, float]:
    """Newcombe's interval for the difference of two accuracies, from their Wilson intervals."""
    (a_low, a_high), (b_low, b_high) = ours["accuracy_interval"], theirs["accuracy_interval"]
    a, b = ours["accuracy"], theirs["accuracy"]
    return a - b - math.hypot(a - a_low, b_high - b), a - b + math.hypot(a_high - a, b - b_low)


def answer(metrics: dict[str, Any]) -> Answer:
    width, baseline = counted(metrics["features"], "feature"), metrics["baseline"]
    if metrics["accuracy"] is None:
        why = (
            "No test row has a label, so accuracy was not measured. Give labelled test rows with "
            "--test, or hold some out with --set test_share=0.2."
            if metrics["classes"]
            else "No training row has a label, so there is no classifier and no accuracy."
        )
        return Answer(f"{width} for {counted(metrics['documents']['read'], 'document')}", why)
    headline = f"{metrics['accuracy']:.1%} accuracy with {width}"
    if not baseline:
        return Answer(headline, "The comparison with plain TF-IDF was switched off.")
    if "accuracy" not in baseline:
        return Answer(headline, f"Plain TF-IDF could not be scored. {baseline['unavailable']}")
    size = _size(metrics["features"], baseline["features"])
    return Answer(headline, f"{_verdict(metrics, baseline)}{_dissent(metrics, baseline)} {size}")


def _verdict(metrics: dict[str, Any], baseline: dict[str, Any]) -> str:
    gain = metrics["accuracy"] - baseline["accuracy"]
    low, high = difference_interval(metrics, baseline)
    points = f"{100 * abs(gain):.1f} points" if abs(gain) >= 0.0005 else "under 0.1 points"
    if low > 0:
        return f"That beats plain TF-IDF by {points}."
    if high < 0:
        return f"That loses to plain TF-IDF by {points}."
    if not gain:
        return "That equals plain TF-IDF’s accuracy."
    side = "above" if gain > 0 else "below"
    rows = counted(metrics["scored_rows"], "test document")
    return f"That is {points} {side} plain TF-IDF, which is within the noise of {rows}."


def _dissent(metrics: dict[str, Any], baseline: dict[str, Any]) -> str:
    """Macro-F1, where it points the other way."""
    gain = metrics["macro_f1"] - baseline["macro_f1"]
    if abs(gain) < 0.01 or gain * (metrics["accuracy"] - baseline["accuracy"]) > 0:
        return ""
    side = "higher" if gain > 0 else "lower"
    return f" Macro-F1, which counts all classes alike, is {100 * abs(gain):.1f} points {side}."


def _size(ours: int, theirs: int) -> str:
    if ours == theirs:
        return "Both have the same number of features."
    if ours >= 1.1 * theirs:
        return f"This run has {ours / theirs:,.1f} times as many features."
    share = f"{ours / theirs:.0%}" if ours >= theirs / 100 else "under 1%"
    return f"This run has {share} as many features."
