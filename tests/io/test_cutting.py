"""The result does not depend on where a file is cut."""

import gzip
import random
import subprocess
import sys

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
import pytest

from featboost_spark.io.columns import Columns
from featboost_spark.io.encodings import Encodings
from featboost_spark.io.listing import list_input
from featboost_spark.io.local_disk import local_location
from featboost_spark.io.local_input import inspect_local, read_pieces, table_pieces
from featboost_spark.io.records import evenly_sized


def rows_of(path, fractions=()):
    listing = list_input(local_location(path), str(path))
    found = inspect_local(listing, Columns(), Encodings())
    pieces = table_pieces(listing.files[0], found.tables[0], found.schema, fractions, map)
    return [row for table in read_pieces(pieces) for row in table.to_pylist()]


@pytest.fixture(params=range(6))
def awkward_file(request, tmp_path, write_awkward_csv):
    """From the third on, damaged by stray quotes and bytes."""
    path, chance = tmp_path / "data.csv", random.Random(request.param)
    written = write_awkward_csv(
        path, 300, request.param, ["utf-8-sig", "cp1252"][request.param % 2]
    )
    assert [[row["text"], row["label"]] for row in rows_of(path)] == written
    data = bytearray(path.read_bytes())
    for _ in range(8 * (request.param > 1)):
        data.insert(chance.randrange(50, len(data)), chance.choice(b'"""\n\xff'))
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("cuts", [1, 7, 150])
def test_a_csv_cut_anywhere_equals_the_whole(awkward_file, cuts):
    chance, whole = random.Random(cuts), rows_of(awkward_file)
    fractions = sorted([0.0001, *(chance.random() for _ in range(cuts)), 0.9999])
    assert rows_of(awkward_file, fractions) == whole
    awkward_file.write_bytes(gzip.compress(awkward_file.read_bytes()))
    assert rows_of(awkward_file, fractions[::10]) == whole


def test_a_record_may_span_many_blocks(tmp_path):
    long = "a line,like a row\n" * 200
    (tmp_path / "a.csv").write_text(f'text,label\nfirst,a\n"{long}",b\nlast,c')
    rows = rows_of(tmp_path / "a.csv", [0.2, 0.4, 0.6, 0.8])
    assert [(row["text"], row["source"][12:]) for row in rows] == [
        ("first", "2"),
        (long, "3"),
        ("last", "204"),
    ]


def test_a_local_input_is_read_without_spark(tmp_path):
    (tmp_path / "a.csv").write_text("text,label\none,a\n")
    program = """
import sys
from featboost_spark.io.listing import list_input
from featboost_spark.io.local_disk import local_location
from featboost_spark.io.local_input import Columns, Encodings, cut, inspect_local, read_pieces
listing = list_input(local_location(sys.argv[1]), sys.argv[1])
(table,) = read_pieces(cut(listing, inspect_local(listing, Columns(), Encodings()), 1)[0])
assert table["text"].to_pylist() == ["one"] and "pyspark" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)


@pytest.mark.parametrize("name", ["one.parquet", "many.parquet", "a.orc", "a.json", "a.xlsx"])
def test_a_counted_file_cut_anywhere_equals_the_whole(tmp_path, name):
    path = tmp_path / name
    data = pa.table({"text": [f"text {number} " * 30 for number in range(3000)]})
    {
        "one.parquet": lambda: pa.parquet.write_table(data, path),
        "many.parquet": lambda: pa.parquet.write_table(data, path, row_group_size=700),
        "a.orc": lambda: pa.orc.write_table(data, path, stripe_size=100_000),
        "a.json": lambda: data.to_pandas().to_json(path, orient="records"),
        "a.xlsx": lambda: data.to_pandas().to_excel(path, index=False),
    }[name]()
    rows = rows_of(path, [0.0001, 0.1, 0.1, 7 / 15, 0.9])
    assert [row["text"] for row in rows] == data["text"].to_pylist()
    assert [row["id"] for row in rows] == [f"{name}:{number}" for number in range(1, 3001)]


def test_tables_are_evened_out_without_changing_the_rows():
    chance = random.Random(0)
    tables = [
        pa.table({"text": ["x" * chance.choice([1, 50, 3000]) for _ in range(count)]})
        for count in (1, 200, 2, 3, 90)
    ]
    even = list(evenly_sized(tables, 2000))
    assert pa.concat_tables(even).equals(pa.concat_tables(tables))
    assert all(table.nbytes <= 2100 or table.num_rows == 1 for table in even)
