"""A file as people save it gives the clean file's result."""

import bz2
import csv
import datetime
import gzip
import io
import json

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
import pytest

from featboost_spark.errors import FeatBoostError
from featboost_spark.io import problems

HEADER = ["id", "text", "label"]
ROWS = [
    ["007", "crème à la señor, twice; or more", "food"],
    ["008", 'He said "no"\nand left', "NA"],
    ["009", "Saved in, say, C:\\dir\\", "1"],
    ["010", "", "true"],
    ["011", "it’s “fine” – £5\tin all", "food"],
]
SCRIPTS = [["1", "Привет, мир", "да"], ["2", "今日は\u2028晴れ", "天気"], ["3", "مرحبا 👩‍💻", "x"]]


def triples(rows):
    assert [row["problem"] for row in rows] == [None] * len(rows)
    return [[row["id"], row["text"], row["label"]] for row in rows]


def delimited(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def json_lines(rows, header=HEADER, end="\n"):
    records = (dict(zip(header, row, strict=True)) for row in rows)
    return "".join(json.dumps(record, ensure_ascii=False) + end for record in records)


def workbook(*sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for index, rows in enumerate(sheets):
        sheet = book.create_sheet(f"s{index}") if index else book.active
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def columnar(write=pa.parquet.write_table, **columns):
    out = io.BytesIO()
    write(pa.table(columns), out)
    return out.getvalue()


GRIDS = {
    "clean": [HEADER, *ROWS],
    "title": [["Survey of 2024"], [], HEADER, *ROWS],
    "padded title": [["Survey, of 2024", "", ""], ["Exported", "today", ""], HEADER, *ROWS],
    "empty rows": [HEADER, [], *ROWS[:2], ["", "", ""], *ROWS[2:], [" ", "", ""], []],
    "other names": [["I.D.", " Text ", "LABEL"], *ROWS],
    "padded labels": [HEADER, *([key, text, f" {label}\xa0"] for key, text, label in ROWS)],
    "empty columns": [["", *row, ""] for row in [HEADER, *ROWS]],
    "repeated header": [HEADER, *ROWS[:2], HEADER, *ROWS[2:]],
}
ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("separator", ",;\t|")
def test_a_grid_reads_the_same_with_any_separator(parse, grid, separator):
    assert triples(parse(delimited(GRIDS[grid], delimiter=separator))[0]) == ROWS


@pytest.mark.parametrize("grid", GRIDS)
def test_a_grid_reads_the_same_from_a_workbook(parse, grid):
    assert triples(parse(workbook(GRIDS[grid]), "data.xlsx")[0]) == ROWS


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_change_nothing(parse, encoding, end):
    rows = ROWS if encoding == "cp1252" else SCRIPTS + ROWS
    dialect = {"lineterminator": end, "quoting": csv.QUOTE_ALL}
    for name, text in {
        "data.csv": delimited([HEADER, *rows], **dialect),
        "data.tsv": delimited([HEADER, *rows], delimiter="\t", **dialect).removesuffix(end),
        "data.jsonl": json_lines(rows, ["ID", "Text", "label"], end + end),
    }.items():
        found, notes = parse(text.encode(encoding), name)
        assert triples(found) == rows
        assert encoding.removesuffix("-sig") in notes


def test_every_format_gives_the_same_documents(parse):
    frame = pd.DataFrame(ROWS + SCRIPTS, columns=HEADER)
    records = frame.to_dict("records")
    for name, data in {
        "a.json": json.dumps(records, indent=2),
        "b.json": json.dumps({"version": 1, "data": records}),
        "c.json": frame.to_json(),
        "d.json": json.dumps(frame.to_dict("list")),
        "e.json": "\n".join(json.dumps(record, indent=1) for record in records),
        "f.parquet": columnar(**frame),
        "part-00000": columnar(pa.orc.write_table, **frame),
        "g.csv.gz": gzip.compress(frame.to_csv().encode()),
        "h.jsonl.bz2": bz2.compress(json_lines(ROWS + SCRIPTS).encode()),
        "i.xlsx": workbook([["About"]], [HEADER, *ROWS, *SCRIPTS]),
    }.items():
        assert triples(parse(data, name)[0]) == ROWS + SCRIPTS, name


def test_a_label_merged_over_rows_holds_for_each(parse):
    book = openpyxl.Workbook()
    for row in (["text", "label"], ["a", "x"], ["b"], ["c", "y"]):
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(out := io.BytesIO())
    assert [row["label"] for row in parse(out.getvalue(), "a.xlsx")[0]] == ["x", "x", "y"]


def test_notes_say_what_was_found(parse):
    _, notes = parse(delimited(GRIDS["title"], delimiter=";").encode("cp1252"))
    assert all(fact in notes for fact in ("semicolons", "cp1252", "1 title row"))
    assert "not read: 's1'" in parse(workbook(GRIDS["clean"], [["x"]]), "a.xlsx")[1]


@pytest.mark.parametrize(
    ("data", "texts"),
    [
        ('text,label\n"say \\"hi\\", twice",a\nplain,b\n', ['say "hi", twice', "plain"]),
        ('label, text\na, "one, two"\nb, three\n', ["one, two", "three"]),
        (
            'text\tlabel\n"Jaws" bites\ta\n"open\tb\n5" nail\ta\n',
            ['"Jaws" bites', '"open', '5" nail'],
        ),
        ('text,label\n"Jaws" bites,a\n"one, two",b\n', ['"Jaws" bites', "one, two"]),
        ('text\none, two\n"three, four"\n', ["one, two", "three, four"]),
        ("sep=;\ntext;label\na, b, c, d;x\n", ["a, b, c, d"]),
    ],
)
def test_other_dialects_keep_their_texts(parse, data, texts):
    assert [text for _, text, _ in triples(parse(data)[0])] == texts


def test_a_legacy_byte_far_into_the_file_sets_the_encoding(parse):
    rows, _ = parse(("text,label\n" + "plain words,a\n" * 50_000 + "señor,b\n").encode("cp1252"))
    assert rows[-1]["text"] == "señor"


def test_an_unknown_encoding_is_asked_for_and_then_used(parse):
    data = "text,label\nпривет мир как дела,да\n".encode("cp1251")
    with pytest.raises(FeatBoostError, match="--encoding"):
        parse(data)
    assert parse(data, encoding="cp1251")[0][0]["label"] == "да"


def test_unreadable_csv_records_stay_with_their_source(parse):
    good = '"crème, brûlée",a\n'.encode()
    data = (
        b"text,label\n" + good + b'too,many,fields\n"never closed,b\n' + good + b"bad \xff,b\nfew\n"
    )
    rows, _ = parse(data + good)
    assert [(row["source"], row["problem"]) for row in rows if row["problem"]] == [
        ("data.csv, line 3", problems.FIELD_COUNT),
        ("data.csv, line 4", problems.QUOTES),
        ("data.csv, line 6", problems.ENCODING),
        ("data.csv, line 7", problems.FIELD_COUNT),
    ]
    assert [row["text"] for row in rows if not row["problem"]] == ["crème, brûlée"] * 3
    assert [row["id"] for row in rows] == [f"data.csv:{number}" for number in range(1, 8)]


def test_unreadable_json_records_stay_with_their_source(parse):
    lines = ['{"text": "a", "label": 1}', '{"text": "b', "[1]", '{"body": "c"}', '{"label": 2}']
    rows, _ = parse("\n".join([*lines, "[" * 100_000, '{"text": "\\ud83d"}']), "a.jsonl")
    assert [row["problem"] for row in rows] == [
        *(None, problems.NOT_JSON, problems.NOT_JSON, problems.NO_TEXT_FIELD, None),
        *(problems.NOT_JSON, problems.ENCODING),
    ]
    assert rows[3]["source"] == "a.jsonl, line 4"


def test_a_label_that_first_appears_late_is_found(parse):
    rows, _ = parse('{"text": "unlabelled"}\n' * 30_000 + '{"text": "x", "label": "a"}', "a.jsonl")
    assert rows[-1]["label"] == "a"


def test_fasttext_lines(parse):
    data = "\ufeff__label__a one two\n\nthree __label__b\nno label\n__label__a __label__b both\n"
    rows, _ = parse(data, "train.txt")
    assert [(row["text"], row["label"], row["problem"]) for row in rows] == [
        ("one two", "a", None),
        ("three", "b", None),
        ("no label", None, None),
        ("both", "a\x1fb", None),
    ]


def test_labels_agree_across_types(parse):
    def labels(data, name):
        return [row["label"] for row in parse(data, name)[0]]

    mixed = [1, 1.0, "1", " 1.0", True, "TRUE", 1.5, "01", "NA", "", None]
    expected = ["1", "1", "1", "1", "true", "true", "1.5", "01", "NA", None, None]
    rows = [["x", label] for label in mixed]
    assert labels(json_lines(rows, ["text", "label"]), "a.jsonl") == expected
    assert labels(workbook([["text", "label"], *rows]), "a.xlsx") == expected
    for column, names in [
        (pa.array([1.0, float("nan")]), ["1", None]),
        (pa.array([0.1, 2], pa.float32()), ["0.1", "2"]),
        (pa.array([True, None]), ["true", None]),
        (pa.array([" a", "b"]).dictionary_encode(), ["a", "b"]),
    ]:
        assert labels(columnar(text=["x", "y"], label=column), "a.parquet") == names


def test_text_columns_are_joined_and_empty_ids_are_numbered(parse):
    data = "id,Review Title,review.body,who\n,Good,Very good, ann\nb,,Bad,\nc,Fine,,bo\n"
    rows, _ = parse(data, text=("review_title", "Review Body"), group="who")
    assert [(row["id"], row["text"], row["group"]) for row in rows] == [
        ("data.csv:1", "Good\n\nVery good", "ann"),
        ("b", "Bad", None),
        ("c", "Fine", "bo"),
    ]


def test_kept_columns_have_their_own_types(parse):
    day = datetime.datetime(2024, 1, 2, 3, 4)
    grid = [["text", "n", "x", "mixed", "day"], ["a", 1, 1, 1, day], ["b", None, 2.5, "z", day]]
    keep = ("n", "x", "mixed")
    for name, data in {
        "a.xlsx": workbook(grid),
        "a.jsonl": json_lines([row[:4] for row in grid[1:]], grid[0][:4]),
    }.items():
        rows, _ = parse(data, name, keep=keep)
        kept = [[row[f"keep:{name}"] for name in keep] for row in rows]
        assert repr(kept) == repr([[1, 1.0, "1"], [None, 2.5, "z"]])
    assert parse(workbook(grid), "a.xlsx", keep=("day",))[0][0]["keep:day"] == day
    rows, _ = parse(columnar(text=["a"], tags=[[1, 2]]), "a.parquet", keep=("tags", "text"))
    assert (rows[0]["keep:tags"], rows[0]["keep:text"]) == ([1, 2], "a")


def test_splits_are_normalised_or_refused(parse):
    data = "text,part\na, Training\nb,TEST\nc,unlabeled\nd,\ne,dev\n"
    splits = [row["split"] for row in parse(data, split="part")[0]]
    assert splits == ["train", "test", "unlabelled", None, "train"]
    with pytest.raises(FeatBoostError, match="line 7: the split 'fold3'"):
        parse(data + "f,fold3\n", split="part")


@pytest.mark.parametrize(
    ("data", "name", "columns", "message"),
    [
        ("Title\nbody;kind\nsome, words;a\nmore;b\n", "a.csv", {}, "'text'.*are 'body', 'kind'"),
        ("body,kind\na,image\nb,text\nc,image\n", "a.csv", {}, "'text'.*are 'body', 'kind'"),
        ("text,kind\na,b\n", "a.csv", {"label": "class"}, "'class'.*'text', 'kind'.*--label"),
        ("text,text\na,b\n", "a.csv", {}, "several columns"),
        ('[{"text": "a"},', "a.json", {}, "not valid JSON"),
        (columnar(text=["a"])[:-9], "a.parquet", {}, "a.parquet cannot be read"),
        (gzip.compress(b"text\n" + b"a\n" * 99)[:-9], "a.csv.gz", {}, "a.csv.gz cannot be read"),
        (b"PK\x03\x04 an archive", "a.zip", {}, "Unpack it"),
        (b"%PDF-1.4", "a.pdf", {}, "not text"),
    ],
    ids=range(9),
)
def test_errors_name_their_cause_in_one_line(parse, data, name, columns, message):
    with pytest.raises(FeatBoostError, match=message) as error:
        parse(data, name, **columns)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", "```csv\ntext,n\none,1\ntwo,2\n```\n"),
        ("a.jsonl", '# Exported today\n{"text": "one"}\n{"text": "two"},\n'),
        ("a.jsonl", '```json\n{"text": "one"}\n{"text": "two"}\n```'),
        ("a.json", '```json\n[\n{"text": "one"},\n{"text": "two"}\n]\n```\n'),
        ("a.json", '// Exported today\n{"data": [\n{"text": "one"},\n{"text": "two"}\n]}'),
    ],
)
def test_fences_and_comments_around_the_records_are_no_records(parse, name, data):
    assert [text for _, text, _ in triples(parse(data, name)[0])] == ["one", "two"]
