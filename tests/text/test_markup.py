import html
import random

import pyarrow as pa
import pytest

from featboost_spark.text import markup
from featboost_spark.text.markup import visible_text


def fields(document):
    return visible_text(pa.array([document], pa.string()))[0].as_py()


def test_a_page_gives_its_visible_text_and_fields():
    page = (
        "HTTP/1.0 200 OK\r\nDate: Tue, 05 Nov 1996\r\nContent-type: text/html\r\n\r\n"
        "<html><head><title>Crème &amp; tea</title><style>p {color: red}</style>"
        "<script>if (a<b) write('<p>no</p>')</script></head><body><!-- nor this -->"
        "<h1>The <i>me</i>nu</h1>Un<b>believ</b>able\n  cakes<ul><li>one<li>two</ul>"
        '<table><tr><td>left<td><a href="/x?a>b">right <b>side</b></a></table><a name=end>end</a>'
    )
    assert fields(page) == {
        "text": "Crème & tea\n\nThe menu\n\nUnbelievable cakes\n\none\n\ntwo\n\nleft\n\n"
        "right side\n\nend",
        "title": "Crème & tea",
        "headings": "The menu",
        "links": "right side",
        "problem": None,
    }


@pytest.mark.parametrize(
    "text",
    [
        "",
        "nothing special &amp; no tag\n\n  kept   as it is",
        "From: Ann <ann@example.org>\nSubject: hello\n\n> you wrote <snip>\nBye",
        "In <1993Apr5.1@example.org> p@example.org writes:",
        "if a<b and c>d then x<y",
        "I <3 this <<so>> much",
        "<g> #include <stdio.h>, List<String>",
        "Use the <p> tag for paragraphs and <table> for tables",
        "Server: down again\nContent-length: unknown, <5 MB",
    ],
)
def test_plain_text_is_left_whole(text):
    assert fields(text) == {"text": text, "title": "", "headings": "", "links": "", "problem": None}


def test_prose_with_a_few_tags_keeps_its_other_brackets():
    text = fields("Ask <ann@example.org> if x<y holds.<br /><br />I <3 <i>Jaws</i>")["text"]
    assert text == "Ask <ann@example.org> if x<y holds.\n\nI <3 Jaws"


def test_a_mail_keeps_its_subject():
    mail = "Subject: cheap pills\nContent-Type: text/html\n\n<p>Buy</p>"
    assert "cheap pills" in fields(mail)["text"]


def test_a_batch_equals_its_rows_whatever_the_slice():
    texts = ["plain", "<p>a</p>", None, "x<y", "", "<title>t</title>b", "é<br>ü", "last"]
    array = pa.array(texts, pa.string())
    alone = [fields(text or "") for text in texts]
    for start in range(len(texts)):
        for stop in range(start, len(texts) + 1):
            assert visible_text(array[start:stop]).to_pylist() == alone[start:stop]


@pytest.mark.parametrize("blocks", [3, 900])
def test_escaped_words_survive_any_markup(blocks):
    chance = random.Random(blocks)
    words = ["a<b", "R&D", "naïve", "東京", '"q"', "1>0"]
    paragraphs = [" ".join(chance.choices(words, k=3)) for _ in range(blocks)]
    page = ""
    for paragraph in paragraphs:
        cut = chance.randrange(len(paragraph))
        block, inline = chance.choice(["p", "div", "h2", "li"]), chance.choice(["b", "span", "a"])
        start, rest = html.escape(paragraph[:cut]), html.escape(paragraph[cut:])
        page += f'<{block}>{start}<{inline} title="x > y">{rest}</{inline}></{block}>'
    assert fields(page)["text"] == "\n\n".join(paragraphs)


@pytest.mark.parametrize(
    "unit",
    [
        "<li>w ",
        "<p>w ",
        "<font size={}>w ",
        "<p><font color={}><b>w ",
        "<tr><td><center>w ",
        "<dt><a href={}>w<dd>",
        "<option>w ",
    ],
)
def test_thousands_of_unclosed_tags_pass(unit):
    start = "<table>" if "<tr>" in unit else "<select>" if "option" in unit else "<ul>"
    result = fields(start + "".join(unit.format(index) for index in range(8000)))
    assert result["problem"] is None
    assert result["text"].split() == ["w"] * 8000


@pytest.mark.parametrize("unit", ["<div>", "<ul><li>", "<table><tr><td>", "<q><div></q>"])
def test_nesting_past_the_limit_is_refused(unit):
    result = fields("<html>" + unit * 200_000 + "deep")
    assert (result["text"], result["problem"]) == ("", markup.TOO_DEEP)


def test_nesting_up_to_the_limit_passes():
    assert fields("<div>" * markup.MAX_NESTING + "deep")["text"] == "deep"


def test_nested_headings_do_not_multiply_the_text():
    result = fields("<h1><div>" * 400 + "word " * 1000)
    assert len(result["headings"]) < 3 * len(result["text"])


def test_a_tag_with_endless_attributes_is_refused():
    page = "<html><p " + " ".join(f"a{index}=1" for index in range(50_000)) + ">"
    assert fields(page)["problem"] == markup.TOO_MANY_ATTRIBUTES


def test_only_documents_past_the_size_limit_are_refused():
    sizes = [20_000_000, markup.MAX_DOCUMENT_BYTES + 1, 1]
    result = visible_text(pa.array(["a" * size for size in sizes]))
    assert result.field("problem").to_pylist() == [None, markup.TOO_LARGE, None]
    assert [len(text) for text in result.field("text").to_pylist()] == [sizes[0], 0, 1]
