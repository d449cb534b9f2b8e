import csv
import random

import pyarrow as pa
import pytest

from featboost_spark.engine.hadoop import locate
from featboost_spark.io import streams
from featboost_spark.io.columns import Columns
from featboost_spark.io.formats.layout import Span
from featboost_spark.io.table_files import inspect_tables


@pytest.fixture
def parse(tmp_path):
    """Reads a file's bytes as a task would, without Spark; gives its rows and the notes."""

    def read(data, name="data.csv", encoding=None, **columns):
        path = tmp_path / name
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        found = inspect_tables(locate(path).files(), Columns(**columns), encoding)
        with streams.open_file(found.files[0]) as stream:
            tables = list(found.tables[0].read(stream, Span(), found.schema))
        return pa.concat_tables(tables).to_pylist(), " ".join(found.notes)

    return read


@pytest.fixture
def write_awkward_csv():
    """Writes texts full of quotes, separators and lines that look like records."""

    def write(path, count, seed=0, encoding="utf-8"):
        chance = random.Random(seed)
        parts = ["word ", "café ", '"', ",", "\n", "\r\n", "\\", '\nlooks like,"a row"\n', "x" * 60]
        rows = [
            ["t" + "".join(chance.choices(parts, k=chance.randrange(14))), chance.choice("abc")]
            for _ in range(count)
        ]
        with path.open("w", newline="", encoding=encoding) as file:
            csv.writer(file).writerows([["text", "label"], *rows])
        return rows

    return write
