import json
import os
import re
import shutil
import subprocess
import sys
import threading
import zipfile
from collections import Counter
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from selectolax.lexbor import LexborHTMLParser
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

import featboost_spark
from featboost_spark.engine import arranging
from featboost_spark.recipes.loading import load_recipe
from featboost_spark.report import charts
from featboost_spark.report.answer import answer
from featboost_spark.report.evidence import MOST_CLASSES, ClassTerms, Evidence, FeatureMap, MapAxis
from featboost_spark.report.feature_map import feature_map
from featboost_spark.report.groups import find_groups
from featboost_spark.report.page import render
from featboost_spark.validation import metrics
from featboost_spark.validation.paired import paired_test
from tests.helpers import run_on, sample_rows, save, table

HOSTILE = '"><img src=/fetched id=injected><script>document.title="run"</script>{{7*7}}'
LABELS = {"housing": HOSTILE, "parks": "الحدائق العامة \u202e", "waste": "w" * 500}
LABELS["transport"] = "intercommunications"
ROWS = [row for row in sample_rows() if row["label"]]


def page_of(folder):
    return LexborHTMLParser((folder / "report.html").read_text(encoding="utf-8"))


def words(node):
    return " ".join(node.text().split())


def scores(right, rows, features=100):
    figures = {"accuracy": right / rows, "macro_f1": right / rows, "features": features}
    return figures | {"accuracy_interval": metrics.wilson_interval(right, rows)}


def metrics_with(classes=2, labels=None, **changes):
    """Of a run that got nine in ten of each class right, and took the rest for the next class."""
    labels = labels or [f"{'long ' * 100}{at}" for at in range(classes)]
    cells = [(at, (at + step) % classes, 9 - 8 * step) for at in range(classes) for step in (0, 1)]
    documents = {"read": 50 * classes, "train": 40 * classes, "test": 10 * classes}
    documents |= dict.fromkeys(("unlabelled", "empty", "repeated_ids", "test_near_copies"), 0)
    figures = {"precision": 0.9, "recall": 0.9, "f1": 0.9, "support": 10}
    return scores(9 * classes, 10 * classes) | {
        "scored_rows": 10 * classes,
        "per_class": dict.fromkeys(labels, figures),
        "confusion": [
            {"label": labels[a], "prediction": labels[b], "rows": rows} for a, b, rows in cells
        ],
        "unseen_test_labels": {},
        "baseline": None,
        "without_near_copies": None,
        "documents": documents | {"skipped": {}},
        "classes": labels,
        "input": [],
        "findings": {},
        "recipe": load_recipe().model_dump(mode="json"),
        "seed": 0,
        "version": "0",
        "resumed": [],
        "seconds": {"read": 1.0},
        **changes,
    }


@pytest.fixture(scope="module", autouse=True)
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arranging, "_SMALLEST_BLOCK_BYTES", 10_000)
        yield


@pytest.fixture(scope="module")
def hostile(spark, small_blocks, tmp_path_factory):
    """An entity-cf run whose ids, labels and texts try to break the page."""
    folder = tmp_path_factory.mktemp("hostile")
    rows = [
        {
            "id": f"<b>{row['id']}",
            "label": LABELS.get(row["label"], row["label"]),
            "text": f"<p>{row['text']} &lt;img src=/fetched id=injected&gt; {'x' * 150}</p>",
        }
        for row in ROWS
    ]
    train = [row for at, row in enumerate(rows) if at % 4]
    test = [*rows[::4], {"id": "new", "label": "<i>unseen", "text": "A bus."}]
    run_on(
        save(train, folder / "train"), folder / "run", "entity-cf", {}, save(test, folder / "test")
    )
    return folder / "run", {row["id"]: row for row in train + test}


def baseline(wins, losses, features=100, macro_f1=None, rows=1000):
    """Of a run that gets nine in ten right. `macro_f1` is the (difference, p-value) in that."""
    counts = {("a", "a", "b"): wins, ("a", "b", "a"): losses, ("b", "a", "a"): rows // 10 - losses}
    paired = paired_test(Counter(counts | {("b", "b", "b"): rows * 9 // 10 - wins}), 0)
    paired["macro_f1"] |= zip(("difference", "p_value"), macro_f1 or (0, 1), strict=True)
    found = {"paired": paired, "terms": "words", "training_rows": 4 * rows}
    return scores(rows * 9 // 10 - wins + losses, rows, features) | found


@pytest.mark.parametrize(
    ("other", "said"),
    [
        (baseline(100, 0, 1000), "beats plain TF-IDF by 10.0 points. This run has 10% as many"),
        (baseline(0, 50, 50), "loses to plain TF-IDF by 5.0 points. This run has 2.0 times"),
        (baseline(40, 50), "1.0 points below plain TF-IDF, which is within the noise"),
        (baseline(50, 40), "1.0 points above plain TF-IDF, which is within the noise"),
        (baseline(11, 1), "beats plain TF-IDF by 1.0 points"),
        (baseline(5, 5), "equals plain TF-IDF"),
        (baseline(100, 0, macro_f1=(-0.05, 0.01)), "classes alike, is 5.0 points lower. "),
        (baseline(100, 0, macro_f1=(0.05, 0.2)), "is 5.0 points higher, which may be chance."),
        ({"unavailable": "No words."}, "could not be scored. No words."),
        (None, "switched off"),
    ],
)
def test_the_answer_says_who_wins(other, said):
    assert said in answer(metrics_with(100, baseline=other)).detail


def test_a_sampled_baseline_and_skipped_rows_are_owned_up_to():
    metrics = metrics_with(baseline=baseline(8, 0, rows=20) | {"training_rows": 30})
    examples = [{"source": "<a>.csv:3", "reason": "torn"}]
    metrics["documents"] |= {"skipped": {"torn": 7}, "skipped_examples": examples}
    page = LexborHTMLParser(render(metrics, Evidence()))
    assert "a sample of 30 of the 80" in words(page.css_first("header"))
    assert "7 rows could not be read" in words(page.css_first("header"))
    assert words(page.css_first("#input li")) == "<a>.csv:3 torn"


def test_near_copies_and_merged_labels_are_owned_up_to():
    metrics = metrics_with(without_near_copies=scores(3, 4))
    metrics["documents"] |= {"test_near_copies": 16, "merged_labels": {"Bus": ["bus", "<BUS>"]}}
    page = LexborHTMLParser(render(metrics, Evidence()))
    assert "near copy of 16 test documents" in words(page.css_first("header"))
    assert "Without them, accuracy is 75.0%" in words(page.css_first("header"))
    assert words(page.css_first("#merged")) == "Bus also stands for bus, <BUS>"


def test_automation_comes_first_with_the_error_rate_that_was_measured():
    keys = ("min_precision", "threshold", "accepted_share", "precision")
    rows = [(0.9, 0.3, 0.99, 0.91), (0.95, 0.7, 0.62, 0.941), (0.99, None, 0.0, None)]
    levels = [dict(zip(keys, row, strict=True)) for row in rows]
    for given, said in [
        (
            levels,
            "5% of errors, the model handles 62% of the test documents alone, and gets 5.9%",
        ),
        (levels[2:], "Nothing yet"),
    ]:
        metrics = metrics_with(automation=given, calibration_error=0.02)
        section = LexborHTMLParser(render(metrics, Evidence())).css_first("section")
        assert section.id == "automation"
        assert said in words(section.css_first(".lede"))


def test_the_worst_classes_come_first():
    metrics = metrics_with(4, ["tiny", "good", "bad", "middling"])
    for label, f1, rows in [("bad", 0.2, 10), ("middling", 0.6, 10), ("tiny", 0, 1)]:
        metrics["per_class"][label] = metrics["per_class"][label] | {"f1": f1, "support": rows}
    cells = LexborHTMLParser(render(metrics, Evidence())).css(".classes td:first-child")
    assert [words(cell) for cell in cells] == ["bad", "middling", "good", "tiny"]


@pytest.mark.parametrize(
    ("labels", "marks"), [(["3", "1", "2"], ["3", "1", "2"]), (["2", "100", "a"], ["B", "C", "D"])]
)
def test_no_class_is_marked_with_another_classs_name(labels, marks):
    points = np.random.default_rng(0).normal(size=(30, 2))
    mapped = FeatureMap(points, np.arange(30) % 3, [0, 1, 2], [MapAxis([], [])] * 2, True)
    page = LexborHTMLParser(render(metrics_with(3, labels), Evidence(map=mapped)))
    assert [words(cell) for cell in page.css(".matrix th")] == labels
    assert [words(disc) for disc in page.css(".centre text")][::-1] == marks


@pytest.mark.parametrize(("first", "is_named"), [("start Spark", True), ("load", False)])
def test_the_time_caption_says_what_was_counted(first, is_named):
    page = LexborHTMLParser(render(metrics_with(seconds={first: 2.0, "read": 1.5}), Evidence()))
    caption = words(page.css_first("#time p"))
    assert caption.startswith("3.5 seconds")
    assert ("Spark’s start among them" in caption) == is_named


@pytest.mark.usefixtures("spark")
def test_the_baseline_is_compared_on_the_same_rows(tmp_path):
    source = save(ROWS, tmp_path / "in")
    metrics = run_on(source, tmp_path / "few", "tf-idf", {"baseline": True, "max_features": 60})
    run_on(source, tmp_path / "plain")
    few, plain = (table(tmp_path / name / "predictions") for name in ("few", "plain"))
    ours, theirs = few.prediction == few.label, plain.prediction == plain.label
    paired = metrics["baseline"]["paired"]
    assert (paired["wins"], paired["losses"]) == ((ours & ~theirs).sum(), (theirs & ~ours).sum())
    assert words(page_of(tmp_path / "few").css_first(".lede")).startswith("That loses to plain")


def test_groups_are_the_clusters_with_a_central_row_each():
    random, sizes = np.random.default_rng(0), [60, 45, 30, 15]
    clusters = np.repeat(np.arange(4), sizes)
    rows = np.eye(4).repeat(20, axis=1)[clusters] * (random.random((150, 80)) < 0.7)
    rows[[7, 70, 110, 140]] = np.eye(4).repeat(20, axis=1)
    found = find_groups(np.vstack([rows, np.zeros(80)]))
    assert found.numbers.tolist() == [*clusters, -1]
    assert found.typical.tolist() == [7, 70, 110, 140]
    assert find_groups(np.ones((150, 80))) is None


def test_thousands_of_long_classes_stay_distinct_on_a_small_page():
    metrics = metrics_with(2000)
    terms = [ClassTerms(c, [c] * 8, [c] * 5) for c in metrics["classes"][:MOST_CLASSES]]
    html = render(metrics, Evidence(class_terms=terms))
    page = LexborHTMLParser(html)
    assert len(html.encode()) < 1_000_000
    assert len({words(name) for name in page.css(".classes td:first-child")}) == MOST_CLASSES
    assert "worst 200 of 2,000" in words(page.css_first("#classes p"))


@pytest.mark.parametrize("values", [[0], [1.0], [675, 675], [-0.93, -0.2], [0.0963, 0.0964]])
@pytest.mark.parametrize("form", ["f", "%"])
def test_an_axis_spans_its_values_with_distinct_ticks(values, form):
    axis = charts.linear_axis(values, form)
    assert all(0 <= axis.at(value) <= 100 for value in values)
    assert 2 <= len({label for _, label in axis.ticks}) == len(axis.ticks) <= 7


def mapped(rows, labels, classes):
    means = sparse.csr_matrix(np.reshape([rows[labels == c].mean(0) for c in classes], (-1, 30)))
    features = pa.table({"name": [f"x{at}" for at in range(30)], "kind": ["word"] * 30})
    return feature_map(rows, labels, means, np.array(classes, int), features, False)


def test_the_map_shows_principal_components_or_else_what_parts_the_classes():
    rows = np.random.default_rng(0).normal(size=(400, 30)) * ([5, 3] + [0.3] * 28)
    labels = np.arange(400) % 2
    rows[:, 7] += 2 * labels
    expected = PCA(2).fit_transform(normalize(rows))
    points = mapped(rows, labels, []).points
    assert np.allclose(abs(points - points.mean(axis=0)), abs(expected), atol=1e-2)
    assert mapped(rows, labels, [0, 1]).axes[0].high[0] == "x7"
    assert mapped(np.ones((400, 30)), labels, [0, 1]) is None


def test_the_errors_are_the_most_confident_ones(hostile):
    folder, rows = hostile
    model, predictions = featboost_spark.load(folder), table(folder / "predictions")
    wrong = predictions[(predictions.label != predictions.prediction) & (predictions.id != "new")]
    scored = model.scores([rows[id_]["text"] for id_ in wrong.id])
    own = scored[np.arange(len(wrong)), [list(model.classes).index(c) for c in wrong.label]]
    leads = dict(zip(wrong.id, scored.max(axis=1) - own, strict=True))
    shown = [words(id_) for id_ in page_of(folder).css("#errors .about .quiet bdi")]
    assert [leads[id_] for id_ in shown] == pytest.approx(sorted(leads.values())[::-1][:10])


def test_examples_show_their_own_candidates_and_filled_features(hostile):
    folder, rows = hostile
    model, articles = featboost_spark.load(folder), page_of(folder).css("#examples article")
    assert len(articles) == 4
    for article in articles:
        text = rows[words(article.css_first(".about .quiet bdi"))]["text"]
        assert words(article.css_first("blockquote"))[:15] in text
        candidates = [words(id_) for id_ in article.css(".candidate .quiet bdi")]
        assert candidates == [id_ for id_, _ in model.explain(text).candidates[:3]]
        for id_, excerpt in zip(candidates, article.css(".candidate small"), strict=True):
            assert words(excerpt)[:15] in rows[id_]["text"]
        for term in article.css(".term:not(.filled) bdi"):
            assert words(term).split()[-1][:10] in text.lower()
    assert any(article.css(".filled") for article in articles)


@pytest.mark.usefixtures("spark")
@pytest.mark.parametrize(
    ("recipe", "sections"), [("auto", {"tried", "width"}), ("pca-ga", {"components"})]
)
def test_a_recipe_has_its_sections_and_its_classes_terms(recipe, sections, tmp_path):
    metrics = run_on(save(ROWS, tmp_path / "in"), tmp_path / "run", recipe, {"baseline": False})
    page = page_of(tmp_path / "run")
    shown = ["automation", "classes", "errors", "terms", "map", "examples", "input"]
    assert [section.id for section in page.css("main > section")] == shown
    assert {section.id for section in page.css("#tuning:not([open]) section")} == {
        "time",
        *sections,
    }
    assert words(page.css_first("h1")).startswith(f"{metrics['accuracy']:.1%} accuracy")
    terms = {words(row.css_first("dt")): words(row).split() for row in page.css("#terms div")}
    assert "bus" in terms["transport"]
    assert "bus" not in terms["waste"]


@pytest.mark.usefixtures("spark")
@pytest.mark.parametrize(("labelled", "said"), [(True, "No test row"), (False, "No training row")])
def test_a_run_without_scores_says_why(labelled, said, tmp_path):
    rows = [row | {"label": row["label"] if labelled else None} for row in ROWS[:50]]
    run_on(save(rows, tmp_path / "in"), tmp_path / "run", "auto", {"test_share": 0})
    page = page_of(tmp_path / "run")
    assert words(page.css_first(".lede")).startswith(said)
    assert page.css("#terms .term")
    assert page.css("#examples .term")
    assert len(page.css(".map > circle")) == 50
    assert not page.css("#classes, #errors")
    typical = {words(id_) for id_ in page.css("#groups .about bdi")}
    assert len(typical & {row["id"] for row in rows}) == (0 if labelled else 3)


def test_templates_load_from_a_zip(tmp_path):
    package = Path(featboost_spark.__file__).parent
    with zipfile.ZipFile(tmp_path / "package.zip", "w") as archive:
        for path in package.rglob("*"):
            if path.suffix in (".py", ".html", ".css"):
                archive.write(path, path.relative_to(package.parent))
    script = (
        "import json, sys; sys.path.insert(0, 'package.zip')\n"
        "from featboost_spark.report import page\n"
        "assert 'package.zip' in page.__file__\n"
        "assert '90.0% accuracy' in page.render(json.load(sys.stdin), page.Evidence())"
    )
    given = json.dumps(metrics_with())
    subprocess.run([sys.executable, "-c", script], input=given, text=True, cwd=tmp_path, check=True)


# The report has no script, so a page around it measures it, in a frame as wide as a small phone.
PHONE = """<link rel=icon href=data:,>
<iframe src=report.html style="width:320px;height:600px;border:0"
onload="const page = this.contentDocument, root = page.documentElement;
page.querySelectorAll('details').forEach(part => part.open = true);
document.querySelector('pre').textContent = JSON.stringify({
  broken: [...page.querySelectorAll('bdi')].filter(name => /^[a-z]{5,20}$/.test(name.innerText)
    && name.getClientRects().length > 1).length,
  sideways: root.scrollWidth - root.clientWidth, text: page.body.innerText, title: page.title,
  active: page.querySelectorAll('#injected, img, script, iframe, [src], [onerror]').length})"
></iframe><pre></pre>"""


@contextmanager
def serving(folder, requested):
    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *unused):
            requested.add(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_fits_the_page_to_a_phone_and_runs_and_fetches_nothing(hostile, tmp_path):
    html = (hostile[0] / "report.html").read_text(encoding="utf-8")
    # Without its policy, so that the escaping alone must hold.
    unguarded, policies = re.subn('<meta http-equiv="Content-Security-Policy".*', "", html)
    (tmp_path / "report.html").write_text(unguarded, encoding="utf-8")
    (tmp_path / "phone.html").write_text(PHONE)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", "--dump-dom"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    requested = set()
    with serving(tmp_path, requested) as address:
        command = [shutil.which("chromium"), *flags, f"{address}/phone.html"]
        shown = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout
    seen = json.loads(LexborHTMLParser(shown.decode()).css_first("pre").text())
    assert (policies, seen["sideways"], seen["active"], seen["broken"]) == (1, 0, 0, 0)
    assert seen["title"].startswith("FeatBoost")
    for text in (HOSTILE[:35], "{{7*7}}", "<img src=/fetched id=injected>", "<i>unseen", "الحدائق"):
        assert text in seen["text"]
    assert "\u202e" not in seen["text"]
    assert requested == {"/phone.html", "/report.html"}
    assert not re.search(r"url\(|@import|//", html)
