"""A file that is not Unicode is read rightly or refused."""

import pytest

from featboost_spark.errors import FeatBoostError
from featboost_spark.io import problems

WESTERN = [
    "El niño pidió más café por la mañana\nLa atención fue rápida y el envío llegó",
    "La livraison a été très rapide\nUn cœur de crème brûlée à côté de l’hôtel",
    "Die Größe passt überhaupt nicht\nSchöne Grüße aus München",
    "Jeg købte æbler og øl i går",
    "It’s “fine” – £5 in all…\nA naïve café owner’s résumé",
]
OTHERS = {
    "Przesyłka dotarła szybko\nSprzęt zepsuł się po miesiącu": "cp1250",
    "Zboží přišlo včas a v pořádku\nDěkuji za příjemnou obsluhu": "cp1250",
    "A termék minősége kitűnő\nElőször működött és később elromlott": "cp1250",
    "Ürün çok hızlı geldi\nKalitesi beklediğim gibi değil": "cp1254",
    "Prekė atėjo greitai\nAčiū už malonų aptarnavimą": "cp1257",
    "Η παράδοση ήταν γρήγορη": "cp1253",
    "今日は晴れです。配送が早かった。": "cp932",
}


def texts(rows):
    return "\n".join(row["text"] for row in rows)


@pytest.mark.parametrize("text", WESTERN)
def test_western_text_needs_no_option(parse, text):
    assert texts(parse(f"text\n{text}".encode("cp1252"))[0]) == text


@pytest.mark.parametrize(("text", "encoding"), OTHERS.items(), ids=OTHERS.values())
def test_other_text_is_refused_with_its_likely_encoding(parse, text, encoding):
    data = f"text\n{text}".encode(encoding)
    with pytest.raises(FeatBoostError, match=f"--encoding {encoding}"):
        parse(data)
    assert texts(parse(data, encoding=encoding)[0]) == text


def test_a_fallback_holds_only_for_files_that_are_not_unicode(tmp_path, read_here):
    for saved in ("cp1250", "utf-8", "utf-16-le"):
        (tmp_path / "a.csv").write_bytes("text\nżółć".encode(saved))
        rows, found = read_here(tmp_path, fallback="Windows-1250")
        assert (texts(rows), found.encoding) == ("żółć", saved)
    (tmp_path / "a.csv").write_bytes("text\ncafé".encode("cp1252"))
    assert texts(read_here(tmp_path, fallback="utf-8")[0]) == "café"


def test_a_folder_of_documents_is_judged_like_a_table(tmp_path, read_here):
    text = next(iter(OTHERS))
    for number, line in enumerate(text.splitlines()):
        (tmp_path / f"{number}.txt").write_bytes(line.encode("cp1250"))
    with pytest.raises(FeatBoostError, match="--encoding cp1250"):
        read_here(tmp_path)
    rows, found = read_here(tmp_path, fallback="cp1250")
    assert (texts(rows), found.encoding) == (text, "cp1250")


def test_a_stray_byte_costs_its_record_and_not_the_file(parse):
    rows, _ = parse("\n".join(["text", *WESTERN]).encode("cp1252") + b"\nstray \x9d")
    assert texts(rows[:-1]) == "\n".join(WESTERN)
    assert rows[-1]["problem"] == problems.ENCODING
