import json
import os
import re
import shutil
import subprocess
import sys
import threading
import zipfile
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
from featboost_spark.report.answer import answer, difference_interval
from featboost_spark.report.evidence import MOST_CLASSES, ClassTerms, Evidence
from featboost_spark.report.feature_map import feature_map
from featboost_spark.report.page import render
from featboost_spark.validation import metrics
from tests.helpers import run_on, sample_rows, save, table

HOSTILE = '"><img src=/fetched id=injected><script>document.title="run"</script>{{7*7}}'
LABELS = {"housing": HOSTILE, "parks": "الحدائق العامة \u202e", "waste": "w" * 500}
ROWS = [row for row in sample_rows() if row["label"]]


def page_of(folder):
    return LexborHTMLParser((folder / "report.html").read_text(encoding="utf-8"))


def words(node):
    return " ".join(node.text().split())


def scores(right, rows, features=100):
    figures = {"accuracy": right / rows, "macro_f1": right / rows, "features": features}
    return figures | {"accuracy_interval": metrics.wilson_interval(right, rows)}


def metrics_with(classes=2, **changes):
    """Of a run that got nine in ten of each class right, and took the rest for the next class."""
    labels = [f"{'long ' * 100}{at}" for at in range(classes)]
    cells = [(at, (at + step) % classes, 9 - 8 * step) for at in range(classes) for step in (0, 1)]
    documents = {"read": 50 * classes, "train": 40 * classes, "test": 10 * classes}
    documents |= dict.fromkeys(("unlabelled", "empty", "repeated_ids", "test_texts_in_train"), 0)
    figures = {"precision": 0.9, "recall": 0.9, "f1": 0.9, "support": 10}
    return scores(9 * classes, 10 * classes) | {
        "scored_rows": 10 * classes,
        "per_class": dict.fromkeys(labels, figures),
        "confusion": [
            {"label": labels[a], "prediction": labels[b], "rows": rows} for a, b, rows in cells
        ],
        "unseen_test_labels": {},
        "baseline": None,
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


def test_the_difference_interval_is_newcombes():
    interval = difference_interval(scores(56, 70), scores(48, 80))
    assert interval == pytest.approx((0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize(
    ("baseline", "said"),
    [
        (scores(800, 1000, 1000), "beats plain TF-IDF by 10.0 points. This run has 10% as many"),
        (scores(950, 1000, 50), "loses to plain TF-IDF by 5.0 points. This run has 2.0 times"),
        (scores(910, 1000), "1.0 points below plain TF-IDF, which is within the noise"),
        (scores(890, 1000), "1.0 points above plain TF-IDF, which is within the noise"),
        (scores(900, 1000), "equals plain TF-IDF"),
        (scores(800, 1000) | {"macro_f1": 0.95}, "classes alike, is 5.0 points lower"),
        ({"unavailable": "No words."}, "could not be scored. No words."),
        (None, "switched off"),
    ],
)
def test_the_answer_says_who_wins(baseline, said):
    assert said in answer(metrics_with(100, baseline=baseline)).detail


def test_a_sampled_baseline_and_skipped_rows_are_owned_up_to():
    metrics = metrics_with(baseline=scores(10, 20) | {"training_rows": 30})
    examples = [{"source": "<a>.csv:3", "reason": "torn"}]
    metrics["documents"] |= {"skipped": {"torn": 7}, "skipped_examples": examples}
    page = LexborHTMLParser(render(metrics, Evidence()))
    assert "a sample of 30 of the 80" in words(page.css_first("header"))
    assert "7 rows could not be read" in words(page.css_first("header"))
    assert words(page.css_first("#input li")) == "<a>.csv:3 torn"


def test_thousands_of_long_classes_stay_distinct_on_a_small_page():
    metrics = metrics_with(2000)
    terms = [ClassTerms(c, [c] * 8, [c] * 5) for c in metrics["classes"][:MOST_CLASSES]]
    html = render(metrics, Evidence(class_terms=terms))
    page = LexborHTMLParser(html)
    assert len(html.encode()) < 1_000_000
    assert len({words(name) for name in page.css(".classes td:first-child")}) == MOST_CLASSES
    assert "200 of 2,000" in words(page.css_first("#classes p"))


@pytest.mark.parametrize("values", [[0], [1.0], [675, 675], [-0.93, -0.2], [0.0963, 0.0964]])
@pytest.mark.parametrize("form", ["f", "%"])
def test_an_axis_spans_its_values_with_distinct_ticks(values, form):
    axis = charts.linear_axis(values, form)
    assert all(0 <= axis.at(value) <= 100 for value in values)
    assert 2 <= len({label for _, label in axis.ticks}) == len(axis.ticks) <= 7


def mapped(rows, labels, classes):
    means = sparse.csr_matrix(np.reshape([rows[labels == c].mean(0) for c in classes], (-1, 30)))
    names = pa.chunked_array([[f"x{at}" for at in range(30)]])
    return feature_map(rows, labels, means, np.array(classes, int), names, False)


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
    shared = {"classes", "terms", "map", "examples", "errors", "input", "time"}
    assert {section.id for section in page.css("section")} == shared | sections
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
    assert (policies, seen["sideways"], seen["active"]) == (1, 0, 0)
    assert seen["title"].startswith("FeatBoost")
    for text in (HOSTILE[:35], "{{7*7}}", "<img src=/fetched id=injected>", "<i>unseen", "الحدائق"):
        assert text in seen["text"]
    assert "\u202e" not in seen["text"]
    assert requested == {"/phone.html", "/report.html"}
    assert not re.search(r"url\(|@import|//", html)
