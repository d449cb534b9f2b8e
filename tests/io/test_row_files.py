"""Outputs that are one file."""

import csv
import datetime
import json
import subprocess
import sys
from types import SimpleNamespace

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from python_calamine import CalamineWorkbook

from featboost_spark.core.progress import Progress
from featboost_spark.engine.cluster import Cluster
from featboost_spark.errors import FeatBoostError
from featboost_spark.io.local_disk import local_location
from featboost_spark.io.results import row_files
from featboost_spark.io.results.row_files import write_rows
from featboost_spark.workflows.request import Request
from featboost_spark.workflows.row_output import row_output
from tests.helpers import dataset_of

FORMULAS = ["=1+1", "+A1", "-ve", "@SUM(A1)", "\tx", "\r=1", "  =1", "＝1", "-1\n=1", "'=x", "'-1"]
PLAIN = ["-1", "+2.5e3", 'a "b",\r\nc', "crème 日本", "007", "'tis", "#N/A", "\x01 _x0041_ <r>"]
TEXTS = FORMULAS + PLAIN
TOP = [{"label": "=é", "probability": 0.5}]
TABLE = pa.table(
    {
        "=name": TEXTS,
        "label": pa.array(TEXTS).dictionary_encode(),
        "score": [-0.5] * len(TEXTS),
        "top": [TOP] * len(TEXTS),
    }
)


def written(path, table=TABLE):
    return write_rows([table.slice(0, 4), table.slice(4)], table.schema, local_location(path))


def test_csv_text_cannot_become_a_formula_and_the_changes_are_counted(tmp_path):
    assert written(tmp_path / "t.csv") == 2 * len(FORMULAS) + 1
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "label", "score", "top"]
    expected = [f"'{text}" for text in FORMULAS] + PLAIN
    assert rows == [[text, text, "-0.5", json.dumps(TOP, ensure_ascii=False)] for text in expected]


def test_json_lines_are_exact(tmp_path):
    assert written(tmp_path / "t.jsonl") == 0
    lines = (tmp_path / "t.jsonl").read_bytes().splitlines()
    assert list(map(json.loads, lines)) == TABLE.to_pylist()


def test_a_workbook_is_exact_and_holds_no_formula(tmp_path):
    assert written(tmp_path / "t.xlsx") == 0
    book = CalamineWorkbook.from_path(tmp_path / "t.xlsx")
    header, *rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert header == TABLE.column_names
    assert [[*row[:3], json.loads(row[3])] for row in rows] == [[t, t, -0.5, TOP] for t in TEXTS]
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}


def test_values_that_a_format_lacks_become_text_or_null(tmp_path):
    moment = datetime.datetime(2024, 1, 2, tzinfo=datetime.UTC)
    table = pa.table({"n": [2**60], "x": [float("nan")], "b": [b"\xff"], "t": [moment]})
    for name in ("t.jsonl", "t.xlsx", "t.csv"):
        written(tmp_path / name, table)
    expected = {"n": 2**60, "x": None, "b": "/w==", "t": "2024-01-02T00:00:00+00:00"}
    assert json.loads((tmp_path / "t.jsonl").read_text()) == expected
    _, row = openpyxl.load_workbook(tmp_path / "t.xlsx").active.values
    assert list(row) == list((expected | {"n": str(2**60)}).values())
    assert '"/w=="' in (tmp_path / "t.csv").read_text()


def test_what_a_sheet_cannot_hold_is_refused_and_leaves_no_file(tmp_path, monkeypatch):
    with pytest.raises(FeatBoostError, match="32,767 characters in 'text'"):
        written(tmp_path / "t.xlsx", pa.table({"text": ["x" * 32_768]}))
    monkeypatch.setattr(row_files, "SHEET_ROWS", 6)
    with pytest.raises(FeatBoostError, match="over 5 rows"):
        written(tmp_path / "t.xlsx")
    assert list(tmp_path.iterdir()) == []


def test_the_list_of_skipped_rows_is_an_output_like_any_other(spark, tmp_path):
    notes, progress = [], Progress()
    progress.note = notes.append
    unreadable = pa.table({"id": ["7"], "source": ["a.csv, line 8"], "reason": ["broken"]})

    def write(skipped, overwrite, name="p.csv"):
        request = Request(str(tmp_path / "in.csv"), str(tmp_path / name), overwrite=overwrite)
        survey, tables = SimpleNamespace(skipped=skipped), dataset_of(spark, [unreadable], 1)
        with row_output(Cluster(spark.sparkContext), request, "", progress) as out:
            out.write_table(
                pa.table({"id": ["-a"]}), SimpleNamespace(survey=survey, skipped=tables)
            )

    listed = tmp_path / "p.csv.skipped.csv"
    listed.write_text("mine")
    with pytest.raises(FeatBoostError, match=r"skipped\.csv exists. Give --overwrite"):
        write(True, False)
    assert listed.read_text() == "mine"
    write(True, True)
    assert "a.csv, line 8" in listed.read_text()
    assert notes[0].startswith("p.csv: 1 cell ")
    write(False, True)
    assert not listed.exists()
    write(False, False, "folder")
    assert pq.read_table(tmp_path / "folder").to_pylist() == [{"id": "-a"}]


def test_parquet_folders_are_written_without_spark(tmp_path):
    program = """
import sys, pyarrow as pa
from featboost_spark.io.local_disk import local_location
from featboost_spark.io.results.parquet_files import ParquetFolders
table = pa.table({"n": [1, 2]})
folders = ParquetFolders({"t": table.schema}, local_location(sys.argv[1]))
folders.finish(folders.write_parts([("t", "0", table)]))
assert "pyspark" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
    assert pq.read_table(tmp_path / "t")["n"].to_pylist() == [1, 2]
