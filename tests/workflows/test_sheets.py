"""`audit` and `suggest`, and their sheets' way back through --relabel."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from featboost_spark.errors import FeatBoostError
from featboost_spark.workflows.audit import audit
from featboost_spark.workflows.suggest import suggest
from tests.helpers import request_for, sample_rows, save
from tests.workflows.test_several_labels import tagged

pytestmark = pytest.mark.usefixtures("spark")

ROWS = [row for row in sample_rows() if row["label"]]
TRUTH = {row["id"]: row["label"] for row in ROWS}


def sheet_of(command, source, out, *relabel, keep=(), **options):
    request = request_for(source, out, "auto", keep=keep)
    command(replace(request, relabel=tuple(map(str, relabel))), **options)
    return pd.read_csv(out, dtype={"id": str}, keep_default_na=False)


def test_audit_puts_wrong_labels_first_despite_their_copies_and_takes_corrections_back(tmp_path):
    classes = sorted(set(TRUTH.values()))
    spoiled = {row["id"]: classes[classes.index(row["label"]) - 1] for row in ROWS[::20]}
    rows = [row | {"label": spoiled.get(row["id"], row["label"])} for row in ROWS]
    long = "The bus driver left the tram stop early, so my ticket for the train was of no use"
    copies = [{"id": f"={at}", "text": f"{long} {'!' * at}", "label": "parks"} for at in range(12)]
    unlabelled = {"id": "none", "text": "A bus.", "label": None}
    source = save([*rows, *copies, rows[1], unlabelled], tmp_path / "in", files=3)

    sheet = sheet_of(audit, source, tmp_path / "audit.csv")
    assert list(sheet) == ["id", "text", "label", "suggestion", "probability"]
    assert len(sheet) == sheet.id.nunique() == len(rows) + len(copies)
    assert sheet.probability.is_monotonic_decreasing
    assert sheet.probability.between(0, 1).all()
    first = sheet.head(len(spoiled) + len(copies) + 6)
    assert first.text.str.startswith(long).sum() == len(copies)
    found = first[first.id.isin(spoiled)]
    assert len(found) >= 0.75 * len(spoiled)
    assert (found.suggestion == found.id.map(TRUTH)).mean() >= 0.75

    sheet.assign(label=sheet.id.map(TRUTH).fillna("transport")).to_csv(tmp_path / "fixed.csv")
    again = sheet_of(audit, source, tmp_path / "again.csv", tmp_path / "fixed.csv")
    assert (again.label == again.id.map(TRUTH).fillna("transport")).all()
    assert again.probability[again.text.str.startswith(long)].max() < 0.5


def test_suggest_starts_without_labels_and_goes_on_from_its_own_sheets(tmp_path):
    # Two rare classes, a much-copied text and an empty one.
    rows = [row for at, row in enumerate(ROWS) if row["label"] in ("waste", "parks") or at % 3 == 0]
    rows = [{"id": row["id"], "text": row["text"], "desk": "north"} for row in rows]
    extra = [{"id": f"x{at}", "text": "Thank you!" * bool(at), "desk": "south"} for at in range(99)]
    source = save(rows + extra, tmp_path / "in")

    first = sheet_of(suggest, source, tmp_path / "first.csv", count=24, keep=("desk",))
    assert list(first) == ["id", "text", "label", "suggestion", "desk"]
    assert (len(first), first.text.nunique()) == (24, 24)
    assert set(first.label) == set(first.suggestion) == {""}
    assert first.id.map(TRUTH).nunique() == 4
    shuffled = save((rows + extra)[::-1], tmp_path / "shuffled", files=3)
    same = sheet_of(suggest, shuffled, tmp_path / "same.csv", count=24)
    assert same.text.tolist() == first.text.tolist()

    first.assign(label=first.id.map(TRUTH)).to_csv(tmp_path / "filled.csv", index=False)
    rest = sheet_of(suggest, source, tmp_path / "rest.csv", tmp_path / "filled.csv", count=1000)
    assert set(rest.id) & set(TRUTH) == {row["id"] for row in rows} - set(first.id)
    assert rest.text[~rest.id.isin(TRUTH)].tolist() == ["Thank you!"]
    assert set(rest.label) == {""}
    assert np.mean(rest.suggestion == rest.id.map(TRUTH)) > 0.55


def test_suggest_looks_beyond_the_only_class_so_far(tmp_path):
    rows = [row | {"label": row["label"] if row["label"] == "waste" else None} for row in ROWS]
    rows = [row | {"label": None} if at % 2 else row for at, row in enumerate(rows)]
    sheet = sheet_of(suggest, save(rows, tmp_path / "in"), tmp_path / "sheet.csv", count=12)
    assert (sheet.id.map(TRUTH) != "waste").sum() >= 11


@pytest.mark.parametrize(
    ("command", "change", "said"),
    [
        (audit, {"label": None}, "nothing to audit"),
        (audit, {"id": "7"}, "Several texts share the id '7'"),
        (audit, {"text": "The same."}, "no row can be checked"),
        (lambda request: suggest(request, count=5), {}, "nothing to suggest"),
    ],
)
def test_a_sheet_that_would_be_useless_is_refused(command, change, said, tmp_path):
    source = save([row | change for row in ROWS[:30]], tmp_path / "in")
    with pytest.raises(FeatBoostError, match=said):
        command(request_for(source, tmp_path / "sheet.csv", "auto"))
    assert not (tmp_path / "sheet.csv").exists()


def test_sets_of_labels_are_audited_suggested_and_taken_back(tmp_path):
    rows = tagged(300)
    truth = {row["id"]: sorted(row["label"]) for row in rows}
    spoiled = [row | {"label": sorted({"waste"} ^ set(row["label"]))} for row in rows[:8]]
    source = save(
        [*spoiled, *rows[8:260], *(r | {"label": None} for r in rows[260:])], tmp_path / "in"
    )

    first = sheet_of(audit, source, tmp_path / "audit.csv").head(12)
    found = first[first.id.isin([row["id"] for row in spoiled])]
    assert len(found) >= 6
    assert (found.label.str.contains("waste") != found.suggestion.str.contains("waste")).all()
    picked = sheet_of(suggest, source, tmp_path / "next.csv", tmp_path / "audit.csv", count=40)
    assert set(picked.id) == {row["id"] for row in rows[260:]}
    assert set(picked.label) == {""}
    assert np.mean(picked.suggestion.map(json.loads) == picked.id.map(truth)) >= 0.4
