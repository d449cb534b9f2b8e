import csv
import random

import pyarrow as pa
import pytest

from featboost_spark.io.columns import Columns
from featboost_spark.io.encodings import Encodings
from featboost_spark.io.listing import list_input, missing_input
from featboost_spark.io.local_disk import local_location
from featboost_spark.io.local_input import cut, inspect_local, read_pieces


@pytest.fixture
def read_here():
    """Reads a local input without Spark; gives its rows and what was found."""

    def read(source, encoding=None, fallback=None, **columns):
        encodings = Encodings.checked(encoding, fallback)
        if (listing := list_input(local_location(source), str(source))) is None:
            raise missing_input(str(source))
        found = inspect_local(listing, Columns(**columns), encodings)
        tables = read_pieces(cut(listing, found, 1)[0])
        return pa.concat_tables(tables).to_pylist(), found

    return read


@pytest.fixture
def parse(tmp_path, read_here):
    """Reads a file of this content; gives its rows and the notes."""

    def read(data, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        rows, found = read_here(path, **options)
        return rows, " ".join(found.notes)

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
