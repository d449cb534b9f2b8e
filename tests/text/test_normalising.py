import unicodedata

import pyarrow as pa
import pytest

from featboost_spark.text.pages import read_pages


def read(*texts):
    return read_pages(pa.array(texts)).field("text").to_pylist()


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        (unicodedata.normalize("NFD", "crème brûlée, 한국어"), "crème brûlée, 한국어"),
        ("Ｗｉ－Ｆｉ ５ ｶﾀｶﾅ ﬁne", "Wi-Fi 5 カタカナ fine"),
        ("كِتَـــابٌ جَدِيد", "كتاب جديد"),
        ("שָׁלוֹם", "שלום"),
        ("love it &lt;3 &amp; caf&eacute; &#x1F600;", "love it <3 & café 😀"),
        ("hy\u00adphen\u200e", "hyphen"),
    ],
)
def test_equivalent_spellings_become_one(written, plain):
    assert read("", written, None, plain, "ascii") == ["", plain, "", plain, "ascii"]


@pytest.mark.parametrize("text", ["कम काम कोम", "ma má mà mả mã mạ", "AT&T ?a=1&copy=2 &notes;"])
def test_marks_that_tell_words_apart_and_bare_ampersands_stay(text):
    assert read(text) == [text]


@pytest.mark.parametrize(
    "text",
    [
        "The <script> tag fails after </div> whenever printers jam",
        "<style> blocks are ignored whenever printers jam",
        "Put <script> whenever printers jam and </script> after <br> it",
        "A comment opens with <!-- unlike </p> whenever printers jam",
        "See <b>this</b>: <whenever printers jam>",
        "<p>My <iframe> is blank whenever printers jam</p>",
    ],
)
def test_prose_that_mentions_a_tag_keeps_its_words(text):
    assert "whenever printers jam" in read(text)[0]


def test_real_scripts_still_vanish_from_pages_and_fragments():
    texts = "<html><body>Hello<script>var a", "Hello<br><script>run()</script><style>p {}</style>"
    assert read(*texts) == ["Hello", "Hello"]
