"""What labelling tools, data hubs and other programs export is read as they mean it."""

import csv
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from featboost_spark.errors import FeatBoostError
from featboost_spark.io.local_disk import local_location
from featboost_spark.io.results.row_files import write_rows

CLASS_LABEL = {"names": ["neg", "pos"], "_type": "ClassLabel"}


def column(rows, name):
    assert not any(row["problem"] for row in rows)
    return [row[name] for row in rows]


def pairs(rows):
    return list(zip(column(rows, "text"), column(rows, "label"), strict=True))


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def hub_table(labels, feature=CLASS_LABEL):
    features = {"text": {"dtype": "string", "_type": "Value"}, "label": feature}
    table = pa.table({"text": ["words"] * len(labels), "label": labels})
    return table.replace_schema_metadata(
        {"huggingface": json.dumps({"info": {"features": features}})}
    )


def test_a_hub_folder_keeps_its_split_and_its_class_names(tmp_path, read_here):
    for split, labels in {"test": [1, -1], "train": [0, 1], "validation": [0]}.items():
        pq.write_table(hub_table(labels), tmp_path / f"{split}-00000-of-00001.parquet")
    rows, found = read_here(tmp_path)
    assert column(rows, "label") == ["pos", None, "neg", "pos", "neg"]
    assert column(rows, "split") == ["test", None, None, None, None]
    assert "test rows, by its name" in found.notes[0]
    assert column(read_here(tmp_path / "test*")[0], "split") == [None, None]


def test_a_data_set_saved_to_disk_is_read(tmp_path, read_here):
    (tmp_path / "dataset_dict.json").write_text('{"splits": ["train", "test"]}')
    for split, table in {"test": hub_table([1]), "train": hub_table([0, 1])}.items():
        (tmp_path / split).mkdir()
        for name in ("state.json", "dataset_info.json"):
            (tmp_path / split / name).write_text('{"about": 1}')
        with pa.ipc.new_stream(tmp_path / split / "data-00000.arrow", table.schema) as stream:
            stream.write_table(table)
    rows, _ = read_here(tmp_path)
    assert column(rows, "label") == ["pos", "neg", "pos"]
    assert column(rows, "split") == ["test", None, None]


@pytest.mark.parametrize(
    ("labels", "feature", "expected"),
    [
        ([-1, 1], {"dtype": "int64", "_type": "Value"}, ["-1", "1"]),
        ([[1, 0], [-1]], {"feature": CLASS_LABEL, "_type": "Sequence"}, ["pos\x1fneg", "\x1f"]),
    ],
)
def test_only_a_column_of_classes_is_renamed(tmp_path, read_here, labels, feature, expected):
    pq.write_table(hub_table(labels, feature), tmp_path / "a.parquet")
    assert column(read_here(tmp_path)[0], "label") == expected


def test_a_split_column_overrules_the_files_names(tmp_path, read_here):
    for name in ("train.csv", "test.csv"):
        (tmp_path / name).write_text("text,label,side\nwords,a,train\n")
    assert column(read_here(tmp_path)[0], "split") == ["test", None]
    assert column(read_here(tmp_path, split="side")[0], "split") == ["train", "train"]


def test_only_the_labels_that_prodigy_accepted_are_learned(parse):
    answers = ("accept", "reject", "ignore")
    data = json_lines(*({"text": "words", "label": "bug", "answer": one} for one in answers))
    rows, notes = parse(data, "a.jsonl")
    assert column(rows, "label") == ["bug", None, None]
    assert "Prodigy" in notes
    assert column(parse(data, "a.jsonl", label="answer")[0], "label") == ["accept", "reject", None]
    chosen = json_lines(*({"text": "words", "accept": ["bug"], "answer": one} for one in answers))
    assert column(parse(chosen, "a.jsonl")[0], "label") == ["bug", None, None]
    quiz = json_lines(*({"text": "?", "label": "verb", "answer": a} for a in ("reject", "run")))
    assert column(parse(quiz, "a.jsonl")[0], "label") == ["verb", "verb"]


@pytest.mark.parametrize(
    "data",
    [
        "__label__a,one, two\n__label__b,three\n__label__a,four\n",
        '__label__a,"one, two"\n__label__b,three\n__label__a,four\n',
        "__label__a;one, two\n__label__b;three\n__label__a;four\n",
        "__label__a, one, two\n__label__b, three\n__label__a, four\n",
        '"one, two",__label__a\nthree,__label__b\nfour,__label__a\n',
    ],
)
def test_a_separator_ends_a_fasttext_label(parse, data):
    assert pairs(parse(data, "train.txt")[0]) == [("one, two", "a"), ("three", "b"), ("four", "a")]


def test_a_comma_in_a_fasttext_class_stays(parse):
    rows, _ = parse("__label__Bonn,_DE one\n__label__Oslo,_NO two\n__label__Oslo,_NO x\n", "a.txt")
    assert column(rows, "label") == ["Bonn,_DE", "Oslo,_NO", "Oslo,_NO"]


def labelled_csv(path, cells):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["text", "label"], *(["words", cell] for cell in cells)])
    return path


def test_a_list_of_one_label_is_that_label(tmp_path, read_here, parse):
    cells = ['["a"]', "['a']", "[]", "[2.0]", '["a", "a"]', "[deleted]", "{x", "['4 5 6']", "NA"]
    found = column(read_here(labelled_csv(tmp_path / "a.csv", cells))[0], "label")
    assert found == ["a", "a", "\x1f", "2", "a", "[deleted]", "{x", "4 5 6", "NA"]
    data = json_lines({"text": "x", "label": ["a, b"]}, {"text": "y", "label": []})
    assert column(parse(data, "a.jsonl")[0], "label") == ["a, b", "\x1f"]


@pytest.mark.parametrize("cell", ['[1, " b"]', "['1.0', 'b', '']", "['1' 'b']", "{'b', '1'}"])
def test_the_labels_of_a_cell_are_joined(tmp_path, read_here, cell):
    rows, _ = read_here(labelled_csv(tmp_path / "a.csv", ["a", cell, "[0 17]"]))
    assert column(rows, "label") == ["a", "1\x1fb", "0\x1f17"]


@pytest.mark.parametrize("name", ["a.parquet", "a.csv", "a.jsonl", "a.xlsx"])
def test_lists_of_labels_come_back_from_every_output(tmp_path, read_here, name):
    table = pa.table({"text": ["x"] * 4, "label": [["-a", "b, é"], ["b"], [], None]})
    if name == "a.parquet":
        pq.write_table(table, tmp_path / name)
    else:
        write_rows([table], table.schema, local_location(tmp_path / name))
    assert column(read_here(tmp_path)[0], "label") == ["-a\x1fb, é", "b", "\x1f", None]


@pytest.mark.parametrize("gap", [" ", ","])
def test_several_fasttext_labels_are_joined(parse, gap):
    data = "__label__a __label__b one\n__label__b two\n__label__b three\n".replace(" ", gap)
    assert pairs(parse(data, "a.txt")[0]) == [("one", "a\x1fb"), ("two", "b"), ("three", "b")]


def test_side_columns_pass_through_with_their_types(parse):
    data = json_lines({"text": "x", "Price": 1}, {"text": "y", "Price": 2.5})
    assert repr(column(parse(data, "a.jsonl", side=("price",))[0], "side:price")) == "[1.0, 2.5]"
    with pytest.raises(FeatBoostError, match=r"no column 'age'.*--column"):
        parse(data, "a.jsonl", side=("age",))


def test_an_object_as_the_label_needs_a_path(tmp_path, read_here):
    path = labelled_csv(tmp_path / "a.csv", ['{"choices": ["a"]}', ""])
    with pytest.raises(FeatBoostError, match=r"line 2: .* is an object.*label\.choices"):
        read_here(path)
    assert column(read_here(path, label="label.choices")[0], "label") == ["a", None]


TASKS = [
    {
        "id": 1,
        "data": {"text": "one"},
        "annotations": [{"result": [{"value": {"choices": ["a"]}}]}],
    },
    {"id": 2, "data": {"text": "two"}, "annotations": []},
]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.parquet"])
@pytest.mark.parametrize(
    "label", ["annotations.result.value.choices", "annotations.0.result.0.value.choices.0"]
)
def test_a_dotted_path_reaches_nested_values(tmp_path, read_here, name, label):
    path = tmp_path / name
    if name == "a.parquet":
        pq.write_table(pa.Table.from_pylist(TASKS), path)
    else:
        path.write_text(json.dumps(TASKS) if name == "a.json" else json_lines(*TASKS))
    rows, _ = read_here(path, text=("data.text",), label=label, keep=("Data.Text",))
    assert pairs(rows) == [("one", "a"), ("two", None)]
    assert column(rows, "keep:Data.Text") == ["one", "two"]
    with pytest.raises(FeatBoostError, match=r"body'.* 'text'"):
        read_here(path, text=("data.body",))


ROWS = [("good, cheap and quick", "2"), ("it broke at once", "1")] * 6


@pytest.mark.parametrize("header", [False, ["Words", "Stars"], ["review", "n"]])
@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.txt", "a.xlsx"])
def test_columns_are_found_by_number_with_or_without_a_header(tmp_path, read_here, name, header):
    frame, path = pd.DataFrame(ROWS), tmp_path / name
    if name == "a.xlsx":
        frame.to_excel(path, header=header, index=False)
    else:
        frame.to_csv(path, header=header, index=False, sep="," if name == "a.csv" else "\t")
    rows, found = read_here(path, text=("1",), label="2")
    assert pairs(rows) == ROWS
    assert ("no header" in found.notes[0]) == (not header)


def test_a_number_is_a_name_only_in_a_header(parse):
    data = "2,first text\n1,second text\n"
    assert pairs(parse(data, text=("2",), label="1")[0]) == [
        ("first text", "2"),
        ("second text", "1"),
    ]
    assert pairs(parse(pd.DataFrame(ROWS).to_csv(), text=("0",), label="1")[0]) == ROWS


def test_an_optional_column_is_used_where_it_is(parse):
    options = {"id": "key", "label": "topic", "optional": ("id", "label")}
    (row,), _ = parse("Key,text\n7,words\n", **options)
    assert (row["id"], row["label"]) == ("7", None)


def test_plain_lines_are_texts_under_any_column_name(parse):
    data = 'Late, again\n\n"Quoted" start, and more\nlast, one'
    rows, _ = parse(data, "new.txt", text=("title", "body"))
    assert column(rows, "text") == ["Late, again", '"Quoted" start, and more', "last, one"]
    assert column(rows, "id") == ["new.txt:1", "new.txt:3", "new.txt:4"]
    for table, name in [("body\tkind\nsome, words\ta\n", "a.txt"), ("body\nwords\n", "a.csv")]:
        with pytest.raises(FeatBoostError, match="no column 'text'"):
            parse(table, name)


@pytest.mark.parametrize("name", ["p.csv", "p.jsonl", "p.xlsx"])
def test_featboosts_own_output_reads_back_exactly(tmp_path, read_here, name):
    texts = ["-ve", "=1+1", "'=x", "'-1", "-1", "'tis", "@ann hi"]
    table = pa.table({"id": texts, "text": texts, "prediction": texts})
    write_rows([table], table.schema, local_location(tmp_path / name))
    rows, _ = read_here(tmp_path / name, label="prediction")
    assert [column(rows, part) for part in ("id", "text", "label")] == [texts] * 3


def test_apostrophes_in_other_files_stay(parse):
    assert pairs(parse("id,text,label\n1,'@ann hi','-ve\n")[0]) == [("'@ann hi'", "'-ve")]


def test_a_numbered_label_is_never_the_line_itself(parse):
    options = {"text": ("2",), "label": "1"}
    assert pairs(parse("one\n", "a.txt", optional=("label",), **options)[0]) == [("one", None)]
    rows, _ = parse("a, first text\nb, second text\n", "a.txt", **options)
    assert [(text.strip(), label) for text, label in pairs(rows)] == [
        ("first text", "a"),
        ("second text", "b"),
    ]
