"""An output of rows about documents: one CSV, JSON Lines or xlsx file, or a Parquet folder."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from featboost_spark.core.block import Block
from featboost_spark.core.progress import Progress
from featboost_spark.engine.blocks import IN_A_PARTITION, Blocks
from featboost_spark.engine.cluster import Cluster
from featboost_spark.engine.hadoop import locate
from featboost_spark.engine.parquet import write_tables
from featboost_spark.io.location import Location
from featboost_spark.io.results.feature_set import SKIPPED, SKIPPED_SCHEMA
from featboost_spark.io.results.parquet_files import write_small_table
from featboost_spark.io.results.row_files import ROW_FILE_SUFFIXES, write_rows
from featboost_spark.io.results.single_file import require_replaceable
from featboost_spark.workflows import writing
from featboost_spark.workflows.documents import Documents
from featboost_spark.workflows.inputs import input_locations, open_output
from featboost_spark.workflows.request import Request


@dataclass(frozen=True)
class RowOutput:
    """Writes the rows once, and lists the documents that were unreadable beside them."""

    target: Location
    is_file: bool
    progress: Progress

    def __call__(
        self,
        documents: Documents,
        data: Blocks,
        table_of: Callable[[Block], pa.Table],
        schema: pa.Schema,
    ) -> None:
        """Write the schema's columns of each block's table. New documents keep their order."""
        if self.is_file:
            tables = data.dataset.map(lambda b: (b.number, table_of(b).select(schema.names)))
            partitions = max(1, data.numbers // IN_A_PARTITION)
            in_order = tables.group(partitions, lambda number: number // IN_A_PARTITION)
            self._write_file(in_order.map(lambda group: group[1][0]).iterate(), schema, self.target)
        else:
            parts = data.dataset.map(lambda block: ("", writing.part_name(block), table_of(block)))
            write_tables(parts, {"": schema}, self.target)
        self._list_skipped(documents)

    def write_table(self, table: pa.Table, documents: Documents) -> None:
        """Write a table that the driver holds, in its order."""
        if self.is_file:
            self._write_file([table], table.schema, self.target)
        else:
            write_small_table(table, self.target / "part-0.parquet")
        self._list_skipped(documents)

    def _list_skipped(self, documents: Documents) -> None:
        if not self.is_file:
            writing.write_skipped(documents, self.target, f"_{SKIPPED}")
        elif documents.survey.skipped:
            self._write_file(documents.skipped.iterate(), SKIPPED_SCHEMA, _skipped(self.target))
        else:
            _skipped(self.target).delete()

    def _write_file(self, tables: Iterable[pa.Table], schema: pa.Schema, file: Location) -> None:
        if count := write_rows(tables, schema, file):
            self.progress.note(
                f"{file.name}: {count:,} cell{'s' * (count > 1)} that a spreadsheet would run as "
                "a formula got a leading ', which FeatBoost drops when it reads the file. "
                "For exact text, write .jsonl or .xlsx."
            )


@contextmanager
def row_output(
    cluster: Cluster, request: Request, run: str, progress: Progress | None = None
) -> Iterator[RowOutput]:
    """The writer of `request.out`, which is checked at once. `run` is a run that is read, or ""."""
    progress = progress or Progress()
    if request.out.lower().endswith(ROW_FILE_SUFFIXES):
        target = locate(request.out, cluster.context)
        for file in (target, _skipped(target)):
            require_replaceable(file, request.overwrite, input_locations(cluster, request, run))
        yield RowOutput(target, True, progress)
    else:
        with open_output(cluster, request, also_read=run) as out:
            yield RowOutput(out.staging, False, progress)


def _skipped(target: Location) -> Location:
    return target.parent / f"{target.name}.{SKIPPED}.csv"
