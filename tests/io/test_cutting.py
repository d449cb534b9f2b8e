"""The result does not depend on where a file is cut."""

import random

import pyarrow as pa
import pyarrow.orc
import pytest

from featboost_spark.engine.hadoop import locate
from featboost_spark.engine.reading import local_files, remote_lines
from featboost_spark.io import streams
from featboost_spark.io.columns import Columns
from featboost_spark.io.formats.layout import Span, cut_by_count
from featboost_spark.io.records import evenly_sized
from featboost_spark.io.table_files import inspect_tables


def inspected(path):
    found = inspect_tables(locate(path).files(), Columns(), None)
    return found.files[0], found.tables[0], found.schema


def rows_of(path, spans):
    file, table, schema = inspected(path)
    rows = []
    for span in spans:
        with streams.open_file(file) as stream:
            rows += [row for part in table.read(stream, span, schema) for row in part.to_pylist()]
    return rows


@pytest.fixture(params=range(6))
def awkward_file(request, tmp_path, write_awkward_csv):
    """From the third on, damaged by stray quotes and bytes."""
    path, chance = tmp_path / "data.csv", random.Random(request.param)
    written = write_awkward_csv(
        path, 300, request.param, ["utf-8-sig", "cp1252"][request.param % 2]
    )
    assert [[row["text"], row["label"]] for row in rows_of(path, [Span()])] == written
    data = bytearray(path.read_bytes())
    for _ in range(8 * (request.param > 1)):
        data.insert(chance.randrange(50, len(data)), chance.choice(b'"""\n\xff'))
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("lead_in", [0, 40, 2000])
def test_a_csv_cut_anywhere_equals_the_whole(awkward_file, lead_in, monkeypatch):
    monkeypatch.setattr(local_files, "LEAD_IN_BYTES", lead_in)
    file, table, _ = inspected(awkward_file)
    goals = sorted([1, 2, *random.Random(lead_in).sample(range(3, file.size), 40), file.size])
    pairs = zip([0, *goals], goals, strict=False)
    guesses = [local_files.guess_stretch(file, table.layout, *pair) for pair in pairs]
    spans = local_files.cut_lines(file, table.layout, goals, guesses)
    assert spans == local_files.cut_lines(file, table.layout, goals)
    assert rows_of(awkward_file, spans) == rows_of(awkward_file, [Span()])


def test_a_csv_cut_by_count_equals_the_whole(awkward_file):
    whole = rows_of(awkward_file, [Span()])
    assert rows_of(awkward_file, cut_by_count(len(whole), [0.001, 0.3, 0.31, 0.9])) == whole


def test_blocks_of_lines_equal_the_whole_or_are_known_to_be_out_of_step(awkward_file):
    _, table, schema = inspected(awkward_file)
    lines = awkward_file.read_bytes().removesuffix(b"\n").split(b"\n")
    whole, planned = rows_of(awkward_file, [Span()]), []
    for size in (3, 20, 150, 250, 400):
        chunks = [(number // size, line) for number, line in enumerate(lines)]
        surveys = [remote_lines._survey(table.layout, b) for b in remote_lines._blocks(chunks)]
        if plan := remote_lines._plan(table.layout, surveys):
            parts = remote_lines._read_blocks(table, table.layout, schema, plan, chunks)
            assert pa.concat_tables(parts).to_pylist() == whole
            planned.append(size)
    assert len(planned) > 1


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
    rows = rows_of(path, inspected(path)[1].layout.cut([0.0001, 0.1, 0.1, 7 / 15, 0.9]))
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
