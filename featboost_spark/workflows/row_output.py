"""An output of one row for each document: a single file, or a folder of Parquet parts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import pyarrow as pa

from featboost_spark.core.block import Block
from featboost_spark.engine.blocks import IN_A_PARTITION, Blocks
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.dataset import Dataset
from featboost_spark.engine.hadoop import locate
from featboost_spark.engine.parquet import write_tables
from featboost_spark.io.location import Location
from featboost_spark.io.results.feature_set import SKIPPED
from featboost_spark.io.results.single_file import require_replaceable, write_whole
from featboost_spark.io.results.spreadsheet import write_csv
from featboost_spark.workflows import writing
from featboost_spark.workflows.documents import Documents
from featboost_spark.workflows.inputs import input_locations, open_output
from featboost_spark.workflows.request import Request

TableOf = Callable[[Block], pa.Table]


@contextmanager
def row_output(cluster: Cluster, request: Request, run: str) -> Iterator[Callable[..., None]]:
    """The writer of one CSV file if the path ends so, or else of a folder of Parquet parts."""
    if request.out.lower().endswith(".csv"):
        target = locate(request.out, cluster.context)
        require_replaceable(target, request.overwrite, input_locations(cluster, request, run))
        yield partial(_write_csv, target)
    else:
        with open_output(cluster, request, also_read=run) as out:
            yield partial(_write_parquet, out.staging)


def _write_parquet(
    folder: Location, documents: Documents, data: Blocks, table_of: TableOf, schema: pa.Schema
) -> None:
    parts = data.dataset.map(lambda block: ("", writing.part_name(block), table_of(block)))
    write_tables(parts, {"": schema}, folder)
    writing.write_skipped(documents, folder, f"_{SKIPPED}")


def _write_csv(
    target: Location, documents: Documents, data: Blocks, table_of: TableOf, schema: pa.Schema
) -> None:
    tables = data.dataset.map(lambda block: (block.number, table_of(block).select(schema.names)))
    in_order = tables.group(data.numbers // IN_A_PARTITION, lambda n: n // IN_A_PARTITION)
    _replace_with_csv(in_order.map(lambda group: group[1][0]), target)
    if documents.survey.skipped:
        _replace_with_csv(documents.skipped, target.parent / f"{target.name}.{SKIPPED}.csv")


def _replace_with_csv(tables: Dataset[pa.Table], target: Location) -> None:
    write_whole(target, partial(write_csv, tables.iterate()))
